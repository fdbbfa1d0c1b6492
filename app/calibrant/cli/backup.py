"""calibrant backup"""

import json
import os
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from calibrant.cli.common import DEFAULT_URL, Token, Url, connect, progress
from calibrant.errors import CalibrantError


def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The NDJSON file to write.")],
    url: Url = DEFAULT_URL,
    token: Token = None,
) -> None:
    """Save every model to a file. An earlier file is replaced only by a whole backup."""
    file = file.resolve()
    if file.exists() and not file.is_file():
        raise typer.BadParameter("must be a regular file; to stream a backup, GET /state")
    try:
        with tempfile.TemporaryDirectory(prefix=".calibrant-", dir=file.parent) as folder:
            draft = Path(folder, file.name)
            closing = _download(draft, url, token)
            # The earlier file may hold the last good copy of what is left out.
            if "unreadable" in closing and file.exists():
                file = file.with_name(f"{file.name}.partial")
            draft.replace(file)
    except OSError as error:
        raise CalibrantError(f"cannot write {file}: {error.strerror}") from None
    typer.echo(f"Saved {closing['count']:,} models to {file}")
    if unreadable := closing.get("unreadable"):
        raise CalibrantError(
            f"left out, since they cannot be read: {', '.join(unreadable)}. "
            "Restore them from an earlier backup, or delete them."
        )


def _download(draft: Path, url: str, token: str | None) -> dict[str, Any]:
    """Return the closing line, once it has shown that nothing is missing."""
    n_lines, tail = 0, b""
    with connect(url, token) as client, progress() as bar, draft.open("wb") as stream:
        task = bar.add_task("Saving", total=None)
        for chunk in client.backup():
            stream.write(chunk)
            n_lines += chunk.count(b"\n")
            tail += chunk
            tail = tail[tail.rfind(b"\n", 0, -1) + 1 :]
            bar.update(task, description=f"Saving: {n_lines:,} models")
        stream.flush()
        os.fsync(stream.fileno())
    if not (tail.startswith(b'{"count":') and tail.endswith(b"\n")):
        raise CalibrantError("the backup was cut short; nothing was written")
    closing: dict[str, Any] = json.loads(tail)
    return closing

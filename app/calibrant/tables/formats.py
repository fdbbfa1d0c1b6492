"""Each file format, loaded as the table `cells`: the wanted columns as text, with row numbers.

DuckDB is told everything and detects nothing: its sniffer misreads decimal commas and dates, and
drops rows that do not fit its guess. `flaw` says what is wrong with a row as a whole, if anything.
"""

import csv
import glob
import gzip
import hashlib
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from calibrant.errors import InvalidInput, Malformed
from calibrant.tables.columns import REQUIRED, Reading, count_required, find_columns

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_MOST_TITLE_ROWS = 100
_SPARE_CELLS = 16
_LONGEST_LINE = 1 << 22
# A last line of our own. DuckDB silently drops all that follows a quote that is never closed.
_END = "\x02"
_RESAVE = "save as CSV UTF-8"


@dataclass(frozen=True)
class Layout:
    format: str
    header: list[str]
    positions: dict[str, int]
    delimiter: str | None = None

    @property
    def columns(self) -> dict[str, str]:
        return {role: self.header[position].strip() for role, position in self.positions.items()}

    @property
    def unused(self) -> list[str]:
        others = (name for at, name in enumerate(self.header) if at not in self.positions.values())
        return [name.strip() for name in others if name.strip()]


def load_cells(db: duckdb.DuckDBPyConnection, path: Path, reading: Reading, work: Path) -> Layout:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return _load_parquet(db, path, reading)
    text = work / "text"
    start = _decode(path, text, compressed=magic.startswith(b"\x1f\x8b")).lstrip()
    if not start:
        raise InvalidInput("the file is empty")
    try:
        if re.match(r"\[\s*\{", start):
            return _load_json(db, text, reading, array=True)
        if re.match(r'(\{\s*"|.*\n\{\s*")', start):
            return _load_json(db, text, reading, array=False)
        return _load_delimited(db, text, reading)
    except duckdb.InvalidInputException as error:
        raise Malformed(_explain(str(error))) from None
    finally:
        text.unlink()


def load_frame(db: duckdb.DuckDBPyConnection, frame: Any, reading: Reading) -> tuple[Layout, str]:
    """Also return a checksum of the columns that are used."""
    keys = list(frame.columns)
    header = [str(key) for key in keys]
    positions = find_columns(header, reading)
    columns = {"row": np.arange(len(frame))}
    digest = hashlib.sha256()
    for role, position in positions.items():
        column = np.asarray(frame[keys[position]])
        columns[role] = column.copy() if column.dtype.kind in "fiub" else column.astype(str)
        digest.update(columns[role].data)
    db.register("frame", columns)
    wanted = ", ".join(f"{role}::VARCHAR AS {role}" for role in positions)
    db.execute(f"CREATE TABLE cells AS SELECT row, {wanted}, NULL::VARCHAR AS flaw FROM frame")
    return Layout("a data frame", header, positions), digest.hexdigest()


def _decode(path: Path, copy: Path, compressed: bool) -> str:
    """Write a copy in UTF-8 with one kind of line end, and return how it starts."""
    start = ""
    opener = gzip.open if compressed else open
    try:
        with (
            opener(path, "rt", encoding="utf-8-sig", errors="replace") as source,
            copy.open("w", encoding="utf-8", newline="\n") as target,
        ):
            while lines := source.read(1 << 20) + source.readline():
                start = start or lines[:4096]
                # DuckDB does not count empty lines, which would shift the row numbers.
                lines = f"\n{lines}".replace("\n\n", "\n \n").replace("\n\n", "\n \n")
                target.write(lines[1:] if lines.endswith("\n") else f"{lines[1:]}\n")
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise Malformed("the gzip data is damaged or cut short; copy the file again") from None
    return start


def _load_delimited(db: duckdb.DuckDBPyConnection, text: Path, reading: Reading) -> Layout:
    delimiter, header_row, header = _find_header(text, reading)
    positions = find_columns(header, reading)
    width = len(header)
    named = max(position for position, name in enumerate(header) if name.strip()) + 1
    cells = [f"c{position}" for position in range(width + _SPARE_CELLS)]
    with text.open("a", encoding="utf-8", newline="\n") as file:
        file.write(f"{_END}\n")
    # No cell equals `nullstr`, so NULL means that the row ended before this cell.
    db.execute(
        f"""
        CREATE TABLE cells AS
        SELECT row, {", ".join(f"c{at} AS {role}" for role, at in positions.items())},
            CASE
                WHEN c1 IS NULL AND c0 = $end THEN $end
                WHEN c{named - 1} IS NULL THEN
                    if(trim(concat({", ".join(cells[:named])}), e' \\t') = '', NULL, $short)
                WHEN c{named} IS NOT NULL AND trim(concat({", ".join(cells[named:])})) != ''
                    THEN $long
            END AS flaw
        FROM (
            SELECT row_number() OVER () AS row, * FROM read_csv(
                $path, auto_detect = false, header = false, columns = $columns, delim = $delimiter,
                quote = '"', escape = '"', new_line = '\\n', nullstr = e'\\x01',
                null_padding = true, parallel = false, max_line_size = {_LONGEST_LINE}
            )
        )
        WHERE row > {header_row}
        """,
        {
            "path": glob.escape(str(text)),
            "columns": dict.fromkeys(cells, "VARCHAR"),
            "delimiter": delimiter,
            "end": _END,
            "short": f"has fewer cells than the header's {named}",
            "long": f"has more cells than the header's {named}; a cell with a "
            f"{DELIMITERS[delimiter][:-1]} in it needs quotes",
        },
    )
    last = db.execute("SELECT row, flaw FROM cells ORDER BY row DESC LIMIT 1").fetchone()
    if last is None or last[1] != _END:
        near = header_row if last is None else last[0]
        raise Malformed(
            f"a quote in row {near} or the next is never closed; close it, or {_RESAVE}"
        )
    db.execute("DELETE FROM cells WHERE row = ?", [last[0]])
    return Layout(f"text separated by {DELIMITERS[delimiter]}", header, positions, delimiter)


def _find_header(text: Path, reading: Reading) -> tuple[str, int, list[str]]:
    """The first row that names the forecast and the outcome, or else the likeliest row."""
    rows = [
        (delimiter, number, cells)
        for delimiter in DELIMITERS
        for number, cells in enumerate(_first_rows(text, delimiter), 1)
    ]
    if not rows or any("\0" in cell for cell in rows[0][2]):
        raise Malformed(f"this is not CSV, TSV, Parquet or JSON Lines in UTF-8; {_RESAVE}")

    def likelihood(row: tuple[str, int, list[str]]) -> tuple[int, int, int]:
        _, number, cells = row
        named = count_required(cells, reading)
        words = sum(bool(re.search(r"[^\W\d]", cell)) for cell in cells)
        return named, 0 if named == len(REQUIRED) else words, -number

    return max(rows, key=lambda row: (likelihood(row), len(row[2])))


def _first_rows(text: Path, delimiter: str) -> Iterator[list[str]]:
    with text.open(encoding="utf-8") as file, suppress(csv.Error):
        rows = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        yield from islice(rows, _MOST_TITLE_ROWS)


def _load_json(db: duckdb.DuckDBPyConnection, text: Path, reading: Reading, array: bool) -> Layout:
    if array:
        source = "(SELECT json::VARCHAR AS line FROM read_json_objects($path, format = 'array'))"
    else:
        source = f"""read_csv(
            $path, auto_detect = false, header = false, columns = {{line: 'VARCHAR'}},
            delim = e'\\x01', quote = '', new_line = '\\n', max_line_size = {_LONGEST_LINE}
        )"""
    objects = f"""(
        SELECT row_number() OVER () AS row, line,
            if(starts_with(ltrim(line, e' \\t'), '{{') AND json_valid(line), line, NULL) AS object
        FROM {source}
    )"""
    path = {"path": glob.escape(str(text))}
    keys = f"SELECT DISTINCT unnest(json_keys(object)) AS key FROM {objects} ORDER BY key"
    header = [key for (key,) in db.execute(keys, path).fetchall()]
    if not header:
        raise Malformed("no line is a whole JSON object; write one object a line, as `jq -c` does")
    positions = find_columns(header, reading)
    pointers = ["/" + header[at].replace("~", "~0").replace("/", "~1") for at in positions.values()]
    db.execute(
        f"""
        CREATE TABLE cells AS
        SELECT row, {", ".join(f"found[{at}] AS {role}" for at, role in enumerate(positions, 1))},
            if(object IS NULL AND trim(line, e' \\t') != '', 'is not a JSON object', NULL) AS flaw
        FROM (SELECT *, json_extract_string(object, $pointers) AS found FROM {objects})
        """,
        {**path, "pointers": pointers},
    )
    return Layout("a JSON array" if array else "JSON Lines", header, positions)


def _load_parquet(db: duckdb.DuckDBPyConnection, path: Path, reading: Reading) -> Layout:
    source = "read_parquet($path, hive_partitioning = false)"
    # An absolute path, so that DuckDB cannot take it for a URL.
    arguments = {"path": glob.escape(str(path.resolve()))}
    try:
        header = [row[0] for row in db.execute(f"DESCRIBE FROM {source}", arguments).fetchall()]
        positions = find_columns(header, reading)
        wanted = ", ".join(f"#{at + 1}::VARCHAR AS {role}" for role, at in positions.items())
        db.execute(
            f"""CREATE TABLE cells AS
            SELECT row_number() OVER () AS row, {wanted}, NULL::VARCHAR AS flaw FROM {source}""",
            arguments,
        )
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise Malformed(f"the Parquet data cannot be read; export it again ({cause})") from None
    return Layout("Parquet", header, positions)


def _explain(error: str) -> str:
    line = re.search(r"Error on Line: (\d+)", error)
    place = f"row {line[1]}" if line else "the file"
    if "unterminated quote" in error:
        return f'{place} has a stray quote; write a quote within a cell as "", or {_RESAVE}'
    if "Expected Number of Columns" in error:
        return f"{place} has many more cells than the header; remove it, or {_RESAVE}"
    if "line size" in error:
        return f"{place} is longer than {_LONGEST_LINE >> 20} MiB; drop the long column"
    return f"{place} cannot be parsed; {_RESAVE}"

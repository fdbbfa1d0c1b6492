"""calibrant serve"""

import os
import signal

import typer

from calibrant.errors import InvalidInput, explain

# The flags are the fields of Settings, which parses them itself so that they are listed once.
PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}


def serve(context: typer.Context) -> None:
    """Serve the HTTP API and the dashboard."""
    # uvicorn drains, then raises the signal again, and a supervisor expects to see it.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # A worker is one core's worth of work. NumPy reads this when it is first imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from pydantic import ValidationError
    from pydantic_settings import CliSettingsSource, SettingsError

    from calibrant.settings import Settings

    flags: CliSettingsSource[Settings] = CliSettingsSource(
        Settings,
        cli_prog_name="calibrant serve",
        cli_kebab_case=True,
        cli_implicit_flags="toggle",
        cli_hide_none_type=True,
    )
    try:
        settings = Settings(_cli_settings_source=flags(args=context.args))
    except ValidationError as error:
        raise explain(error) from None
    except SettingsError as error:
        raise InvalidInput(f"{error}; it must be JSON") from None

    from calibrant import server

    server.serve(settings)

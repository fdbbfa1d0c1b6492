"""The options that say how to read a log, shared by `evaluate` and `backfill`."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _column(holds: str, flag: str, optional: bool = True) -> Any:
    off = "; '' for none" if optional else ""
    return typer.Option(flag, metavar="COLUMN", help=f"{holds}. Found by its usual names{off}.")


File = Annotated[
    Path, typer.Argument(metavar="FILE", help="CSV, TSV, Parquet or JSON Lines; gzip is fine.")
]
Probability = Annotated[str | None, _column("The raw forecast", "--probability", optional=False)]
Outcome = Annotated[str | None, _column("1/0, true/false or yes/no", "--outcome", optional=False)]
Time = Annotated[str | None, _column("When the forecast was made", "--time")]
ObservedAt = Annotated[str | None, _column("When the outcome became known", "--observed-at")]
Weight = Annotated[str | None, _column("How many cases a row stands for", "--weight")]
Percent = Annotated[bool, typer.Option("--percent", help="The forecasts run from 0 to 100.")]
DateFormat = Annotated[
    str | None,
    typer.Option(metavar="FORMAT", help="For ambiguous times: such as %d/%m/%Y, seconds or excel."),
]
SkipInvalid = Annotated[
    bool, typer.Option("--skip-invalid", help="Leave out invalid rows and count them.")
]

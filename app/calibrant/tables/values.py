"""SQL that turns a cell's text into a number, or into NULL when it is none."""

from typing import Any

import duckdb

# What R, pandas, Excel and database exports write for a missing value.
_BLANKS = "('', 'na', 'n/a', '#n/a', '<na>', 'nan', 'nat', 'null', 'none', '\\n')"
_SPACES = "e' \\t' || chr(160) || chr(8239)"


def first_row(db: duckdb.DuckDBPyConnection, query: str, *arguments: object) -> tuple[Any, ...]:
    """The first row of a query's answer, or () if it has none."""
    return db.execute(query, arguments).fetchone() or ()


def tidy(cell: str) -> str:
    """The cell without the spaces around it, and NULL if it is blank."""
    # Most cells start and end with a digit, and trimming costs more than all the parsing.
    return f"""CASE
        WHEN {cell}[1] BETWEEN '0' AND '9' AND {cell}[-1] BETWEEN '0' AND '9' THEN {cell}
        WHEN lower(trim({cell}, {_SPACES})) NOT IN {_BLANKS} THEN trim({cell}, {_SPACES})
    END"""


def decimal(cell: str) -> str:
    """A number that has no thousands, so that a comma can only be its decimal mark."""
    return f"try_cast(replace({cell}, ',', '.') AS DOUBLE)"


def probability(percent: bool) -> str:
    digits = f"rtrim(probability, '%' || {_SPACES})"
    # Moving the exponent gives the very float that 0.451 does, which 45.1 / 100 does not.
    shifted = decimal(f"{digits} || 'e-2'")
    hundredths = f"coalesce({shifted}, {decimal(digits)} / 100)"
    if percent:
        return hundredths
    return f"if(ends_with(probability, '%'), {hundredths}, {decimal('probability')})"


def outcome() -> str:
    return f"""CASE
        WHEN lower(outcome) IN ('1', 'true', 't', 'yes', 'y') THEN 1
        WHEN lower(outcome) IN ('0', 'false', 'f', 'no', 'n') THEN 0
        WHEN regexp_full_match(outcome, '.*[.,eE].*') THEN {decimal("outcome")}
    END"""


def weight(db: duckdb.DuckDBPyConnection, delimiter: str | None) -> str:
    """A weight may have thousands, so 1,500 is read with the decimal mark of the forecasts."""
    commas, points = first_row(
        db,
        "SELECT bool_or(probability LIKE '%,%'), bool_or(probability LIKE '%.%') FROM cells",
    )
    mark, group = (",", ".") if commas or (delimiter == ";" and not points) else (".", ",")
    groups = f"[{group} \u00a0\u202f]"
    grouped = f"regexp_full_match(weight, '[1-9]\\d?\\d?({groups}\\d{{3}})+([{mark}]\\d*)?')"
    return decimal(f"if({grouped}, regexp_replace(weight, '{groups}', '', 'g'), weight)")

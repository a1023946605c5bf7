"""The formats in which a result can be written."""

from typing import TYPE_CHECKING

from storecast.core.errors import InputError
from storecast.core.extras import require
from storecast.core.places import DELTA, Place

if TYPE_CHECKING:
    import polars as pl

FORMATS = (".csv", ".parquet", ".xlsx", DELTA)
SHEET_ROWS = 1_048_575
# A spreadsheet runs a CSV cell that starts like this, unless it is a plain number.
FORMULA, NUMBER = r"^'*[=+\-@\t\r]", r"^[+-]?\d*[.,]?\d*$"


def check_format(path: Place) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"cannot tell the format of {path}.", f"End its name with one of {', '.join(FORMATS)}.")
    if path.suffix.lower() == DELTA:
        require("delta", "a Delta table")


def check_rows(path: Place, rows: int) -> None:
    if path.suffix.lower() == ".xlsx" and rows > SHEET_ROWS:
        raise InputError(f"the table has {rows:,} rows, and a sheet holds {SHEET_ROWS:,}.", "Write .csv or .parquet.")


def check_report(path: Place) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, and cannot be {path}.", "End its name with .html.")


def escaped(texts: "pl.Series") -> "pl.Series":
    return ("'" + texts).zip_with(_would_run(texts), texts).alias(texts.name)


def unescaped(texts: "pl.Series") -> "pl.Series":
    rest = texts.str.strip_prefix("'")
    return rest.zip_with(_would_run(rest), texts)


def _would_run(texts: "pl.Series") -> "pl.Series":
    return (texts.str.contains(FORMULA) & ~texts.str.contains(NUMBER)).fill_null(False)

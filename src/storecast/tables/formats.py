"""The formats in which a result can be written."""

from pathlib import Path
from typing import TYPE_CHECKING

from storecast.core.errors import InputError

if TYPE_CHECKING:
    import polars as pl

FORMATS = (".csv", ".parquet", ".xlsx")
# A spreadsheet runs a CSV cell that starts like this, unless it is a plain number.
FORMULA, NUMBER = r"^'*[=+\-@\t\r]", r"^[+-]?\d*[.,]?\d*$"


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"cannot tell the format of {path}.", f"End its name with one of {', '.join(FORMATS)}.")


def check_report(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, and cannot be {path}.", "End its name with .html.")


def escaped(texts: "pl.Series") -> "pl.Series":
    return ("'" + texts).zip_with(_would_run(texts), texts).alias(texts.name)


def unescaped(texts: "pl.Series") -> "pl.Series":
    rest = texts.str.strip_prefix("'")
    return rest.zip_with(_would_run(rest), texts)


def _would_run(texts: "pl.Series") -> "pl.Series":
    return (texts.str.contains(FORMULA) & ~texts.str.contains(NUMBER)).fill_null(False)

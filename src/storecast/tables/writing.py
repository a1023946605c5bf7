"""Result tables, written whole or not at all."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from storecast.core.atomic import replacing
from storecast.core.errors import InputError
from storecast.tables.formats import check_format

# A spreadsheet runs a cell that starts like this, unless it is a plain number.
FORMULA, NUMBER = r"^'*[=+\-@\t\r]", r"^[+-]?\d*[.,]?\d*$"


def write_table(blocks: Iterable[pl.DataFrame], path: Path) -> None:
    check_format(path)
    with replacing(path) as scratch:
        if path.suffix.lower() == ".csv":
            with scratch.open("wb") as file:
                write_csv(blocks, file)
        else:
            _write_parquet(blocks, scratch)


def write_csv(blocks: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    text = pl.col(pl.String)
    inert = pl.when(~text.str.contains(FORMULA) | text.str.contains(NUMBER)).then(text).otherwise("'" + text)
    for number, block in enumerate(blocks):
        block.with_columns(inert).write_csv(file, include_header=not number, datetime_format="%Y-%m-%dT%H:%M:%S")


def _write_parquet(blocks: Iterable[pl.DataFrame], path: Path) -> None:
    remaining = iter(blocks)
    first = next(remaining)

    def source(*_: Any) -> Any:
        yield first
        yield from remaining

    register_io_source(source, schema=first.schema).sink_parquet(path)


def to_pandas(frame: pl.DataFrame) -> Any:
    """Through NumPy, since Polars' own conversion needs pyarrow and pandas does not."""
    try:
        import pandas
    except ImportError:
        raise InputError("pandas is not installed.", "Run: pip install pandas") from None
    return pandas.DataFrame({column.name: column.to_numpy() for column in frame})

"""Result tables, written whole or not at all."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, TypeAlias

import polars as pl
from polars.io.plugins import register_io_source

from storecast.core.atomic import check_destination, replacing
from storecast.core.errors import InputError
from storecast.core.places import DELTA, Place, make_folder, size_of
from storecast.tables.delta import commit, new_part
from storecast.tables.formats import check_format, escaped

Sheets: TypeAlias = Callable[[pl.DataFrame], dict[str, pl.DataFrame]]


def plain_sheets(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {"table": table}


def write_table(blocks: Iterable[pl.DataFrame], path: Place, sheets: Sheets = plain_sheets) -> None:
    """`sheets` lays the table out for a workbook."""
    check_format(path)
    if path.suffix.lower() == DELTA:
        check_destination(path)
        make_folder(path)
        with replacing(part := path / new_part()) as scratch:
            schema = write_parquet(blocks, scratch)
        commit(path, {part.name: size_of(part)}, schema)
        return
    with replacing(path) as scratch:
        if path.suffix.lower() == ".csv":
            with scratch.open("wb") as file:
                write_csv(blocks, file)
        elif path.suffix.lower() == ".parquet":
            write_parquet(blocks, scratch)
        else:
            from storecast.tables.workbook import write_workbook

            write_workbook(sheets(pl.concat(blocks)), scratch)


def write_csv(blocks: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    for number, block in enumerate(blocks):
        inert = block.with_columns(escaped(column) for column in block if column.dtype == pl.String)
        inert.columns = escaped(pl.Series(block.columns)).to_list()
        inert.write_csv(file, include_header=not number, datetime_format="%Y-%m-%dT%H:%M:%S")


def write_parquet(blocks: Iterable[pl.DataFrame], path: Path, **settings: Any) -> pl.Schema:
    remaining = iter(blocks)
    first = next(remaining)

    def source(*_: Any) -> Any:
        yield first
        yield from remaining

    register_io_source(source, schema=first.schema).sink_parquet(path, **settings)
    return first.schema


def to_pandas(frame: pl.DataFrame) -> Any:
    """Through NumPy, since Polars' own conversion needs pyarrow and pandas does not."""
    try:
        import pandas
    except ImportError:
        raise InputError("pandas is not installed.", "Run: pip install pandas") from None
    return pandas.DataFrame({column.name: column.to_numpy() for column in frame})

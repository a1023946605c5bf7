"""Wide tables, made long."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from storecast.core.errors import InputError
from storecast.core.labels import Label
from storecast.tables.headers import is_month, period_columns
from storecast.tables.log import Log
from storecast.tables.numbers import is_numeric
from storecast.tables.spellings import looks_like_date
from storecast.tables.table import Table, coded
from storecast.tables.words import PARTS, SALES, TOTAL, says

SERIES, DATE, VALUE = "series", "date", "sales"


def date_columns(table: Table, fewest: int = 2) -> list[str]:
    """The columns that are named for a period each, if that is the table's layout."""
    names = [table.names[i] for i in period_columns(table.names)]
    names = names or [name for name in table.names if fewest == 1 and looks_like_date(name)][:1]
    if (
        names
        and names[0].isdecimal()
        and any(looks_like_date(text) for name in table.names[:4] for text in table.sample(name)[:3])
    ):
        return []  # numbered stores, not years
    return (
        names
        if len(names) >= fewest and is_numeric(table, names[0]) and is_numeric(table, names[len(names) // 2])
        else []
    )


def from_date_columns(table: Table, columns: Sequence[str], log: Log) -> Table:
    """A column for each date becomes the columns `date` and `sales`. An empty cell is an absent row."""
    sums = [
        name for name in table.names if name not in columns and says(name, TOTAL | SALES) and is_numeric(table, name)
    ]
    kept = [name for name in table.names if name not in {*columns, *sums}]
    long = _melted(table, columns, kept, DATE)
    if is_month(columns[0]):
        year = next((name for name in kept if says(name, PARTS["year"])), kept[0] if len(kept) == 1 else None)
        if year is None:
            raise InputError(f"{table.name} has a column for each month, but no year.", "Add a column named year.")
        dated = pl.concat_str(pl.col(DATE).cast(pl.String), pl.col(year).cast(pl.String), separator=" ")
        long = replace(long, frame=long.frame.with_columns(dated).drop(year))
    log.note("layout", f"{table.name} has a column for each date, from {columns[0]} to {columns[-1]}")
    return long.without((long.frame[VALUE].cast(pl.String).str.strip_chars().fill_null("") == "").to_numpy())


def from_series_columns(table: Table, columns: Sequence[str]) -> Table:
    """A column for each series becomes the key `series` and the column `sales`."""
    return _melted(table, columns, [name for name in table.names if name not in set(columns)], SERIES)


def _melted(table: Table, columns: Sequence[str], kept: Sequence[str], header: str) -> Table:
    if taken := next((name for name in kept if name.casefold() in (header, VALUE)), None):
        if header == SERIES and taken.casefold() == SERIES:
            raise InputError(
                f"several targets go under the key {SERIES}, which {table.name} has.", "Rename that column."
            )
        kept = [name for name in kept if name.casefold() not in (header, VALUE)]
    schema = table.frame.schema
    numeric = all(schema[name].is_numeric() for name in columns)
    values = pl.concat([table.frame[name].cast(pl.Float64 if numeric else pl.String) for name in columns])
    rows, which = np.tile(np.arange(len(table)), len(columns)), np.repeat(np.arange(len(columns)), len(table))
    long = replace(table, frame=table.frame.select(kept).with_columns(pl.repeat(0, len(table)).alias(VALUE))).gather(
        rows
    )
    names = pl.Series(header, columns).cast(coded()).gather(which)
    frame = long.frame.with_columns(names, values.alias(VALUE))
    return replace(long, frame=frame, headers=Label(header, tuple(columns), which))

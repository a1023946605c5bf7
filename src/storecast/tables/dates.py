"""Columns of dates."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from storecast.core.arrays import Dates, Ints
from storecast.core.calendar import Calendar
from storecast.core.errors import InputError
from storecast.tables.table import Table


@dataclass(frozen=True)
class DateColumn:
    moments: Dates  # distinct, in microseconds
    codes: Ints  # (rows,), into `moments`

    def positions(self, calendar: Calendar) -> Ints:
        return calendar.positions(self.moments).astype(np.int32)[self.codes]


def read_dates(table: Table, name: str) -> DateColumn:
    values, codes = table.distinct(name)
    moments = _parse(values)
    if moments.has_nulls():
        row = int(np.flatnonzero(moments.is_null().to_numpy()[codes])[0])
        raise InputError(
            f"{table.place(row)}: {name} is '{values[int(codes[row])] or ''}', which is not a date.",
            "Write dates as 2024-03-31.",
        )
    return DateColumn(moments.to_numpy(), codes)


def _parse(values: pl.Series) -> pl.Series:
    if values.dtype.is_temporal():
        return values.cast(pl.Datetime("us", getattr(values.dtype, "time_zone", None))).dt.replace_time_zone(None)
    texts = pl.lit(values.cast(pl.String)).str.replace("T", " ")
    formats = ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S%.f")
    return pl.select(pl.coalesce(texts.str.to_datetime(f, time_unit="us", strict=False) for f in formats)).to_series()

"""Columns of numbers."""

import numpy as np
import polars as pl

from storecast.core.arrays import Floats
from storecast.core.errors import InputError
from storecast.tables.table import Table

YES_NO = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def is_numeric(table: Table, name: str) -> bool:
    column = table.column(name)
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return True
    texts = table.distinct(name)[0].cast(pl.String).drop_nulls()
    return not column.dtype.is_temporal() and _parse(texts).null_count() <= len(texts) / 2


def read_numbers(table: Table, name: str) -> Floats:
    """A value for each row, NaN where the cell is empty."""
    column = table.column(name)
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        numbers = column.cast(pl.Float64)
    else:
        numbers = _parse(column.cast(pl.String))
    bad = (numbers.is_null() & column.is_not_null()) | numbers.is_infinite()
    if bad.any():
        row = bad.arg_true()[0]
        raise InputError(
            f"{table.place(row)}: {column.name} is '{column[row]}', which is not a number.",
            "Correct it, or leave the cell empty.",
        )
    return np.asarray(numbers.to_numpy())


def _parse(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.to_lowercase().replace(YES_NO).cast(pl.Float64, strict=False)

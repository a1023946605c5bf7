"""Several files as one table."""

from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from storecast.core.errors import InputError
from storecast.tables.table import Table, plain_name

FILE = "file"  # a column of the files' names, for when each holds one store


def stem_of(name: str) -> str:
    return name.split(".")[0]


def with_file_column(table: Table) -> Table:
    if table.find(FILE):
        return table
    return replace(table, frame=table.frame.with_columns(pl.lit(stem_of(table.origins[0].name)).alias(FILE)))


def stacked(tables: list[Table]) -> Table:
    """One table under another. They may differ in the case, the order and the types of their columns."""
    first, types = tables[0], {plain_name(name): set[Any]() for table in tables for name in table.names}
    spelling = {plain_name(name): name for table in reversed(tables) for name in table.names}
    for table in tables:
        shared = [name for name in table.names if first.find(name)]
        if 2 * len(shared) <= min(len(table.names), len(first.names)):
            raise InputError(
                f"{table.name} has other columns than {first.name}: they share {', '.join(shared) or 'none'}.",
                "Name only files of sales, or give their columns the same names.",
            )
        for name, dtype in table.frame.schema.items():
            types[plain_name(name)].add("number" if dtype.is_numeric() else dtype)

    def aligned(column: pl.Series) -> pl.Series:
        name = plain_name(column.name)
        return (column if len(types[name]) == 1 else column.cast(pl.String)).alias(spelling[name])

    alike = [replace(table, frame=pl.DataFrame([*map(aligned, table.frame)])) for table in tables]
    frames = [(table if FILE in types else with_file_column(table)).frame for table in alike]
    lengths = (len(t) if t.loaded_rows is None else int(t.loaded_rows.max(initial=-1)) + 1 for t in tables)
    starts = list(accumulate(lengths, initial=0))
    origins = tuple(
        replace(table.origins[0], start=start, lacks=tuple(name for name in spelling.values() if not table.find(name)))
        for table, start in zip(tables, starts, strict=False)
    )
    loaded = [t.loaded_rows + start for t, start in zip(tables, starts, strict=False) if t.loaded_rows is not None]
    return Table(
        pl.concat(frames, how="diagonal_relaxed"),
        origins,
        first.usual_decimal if len({table.usual_decimal for table in tables}) == 1 else None,
        any(table.escaped for table in tables),
        np.concatenate(loaded) if loaded else None,
    )

"""The result of a verb that ran one partition at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from storecast.core.errors import InputError
from storecast.core.notes import Note, counted
from storecast.results.tabular import Tabular
from storecast.tables.writing import Sheets, plain_sheets


@dataclass(frozen=True, eq=False, repr=False)
class Held(Tabular):
    """A table in memory, or None for one that went to a file."""

    frame: pl.DataFrame | None
    layout: Sheets = plain_sheets

    def __repr__(self) -> str:
        return repr(self.frame)

    def blocks(self) -> Iterator[pl.DataFrame]:
        if self.frame is None:
            raise InputError(
                "this table went to a file, or was not asked for.", "Leave out `out` to have it in memory."
            )
        yield self.frame

    def sheets(self, table: pl.DataFrame) -> dict[str, pl.DataFrame]:
        return self.layout(table)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PartedResult(Held):
    series: int
    partitions: int
    notes: tuple[Note, ...]
    predictions: Held = Held(None)  # of a backtest
    detected: Held = Held(None)  # by `clean`

    def __repr__(self) -> str:
        return f"<{self.series:,} series in {counted(self.partitions, 'partition')}>"

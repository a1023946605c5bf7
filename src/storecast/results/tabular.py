"""What every result can do with its table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from storecast.core.arrays import Dates
from storecast.core.labels import Label
from storecast.core.places import place
from storecast.tables.writing import plain_sheets, to_pandas, write_table

BLOCK_ROWS = 250_000


class Tabular(ABC):
    @abstractmethod
    def blocks(self) -> Iterator[pl.DataFrame]:
        """The table, a part at a time. There is at least one."""

    def __repr__(self) -> str:
        return repr(self.to_polars())

    def to_polars(self) -> pl.DataFrame:
        return pl.concat(self.blocks())

    def to_pandas(self) -> Any:
        return to_pandas(self.to_polars())

    def write(self, path: str | Path) -> None:
        """Write the table, in the format of the path's extension."""
        write_table(self.blocks(), place(path), self.sheets)

    def sheets(self, table: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """The sheets of its workbook."""
        return plain_sheets(table)


def label_column(label: Label, repeats: int = 1) -> pl.Series:
    return pl.Series(label.name, [value or None for value in label.values], pl.String).gather(
        np.repeat(label.codes, repeats)
    )


def date_column(name: str, dates: Dates) -> pl.Series:
    return pl.Series(name, dates if dates.dtype == np.dtype("M8[D]") else dates.astype("M8[us]"))


def frame_of(labels: Sequence[pl.Series], own: Sequence[pl.Series]) -> pl.DataFrame:
    """The user's labels, then the result's own columns. A label with the name of one of those gets an underscore."""
    taken = {column.name for column in own}
    return pl.DataFrame([*(label.alias(label.name + "_" * (label.name in taken)) for label in labels), *own])

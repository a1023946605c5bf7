"""What every result can do with its table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from storecast.core.arrays import Dates
from storecast.core.errors import InputError
from storecast.core.labels import Label
from storecast.tables.writing import to_pandas, write_table

BLOCK_ROWS = 250_000


class Tabular(ABC):
    @abstractmethod
    def blocks(self) -> Iterator[pl.DataFrame]:
        """The table, a part at a time. There is at least one."""

    def to_polars(self) -> pl.DataFrame:
        return pl.concat(self.blocks())

    def to_pandas(self) -> Any:
        return to_pandas(self.to_polars())

    def write(self, path: str | Path) -> None:
        """Write the table, in the format of the path's extension."""
        write_table(self.blocks(), Path(path))


def label_column(label: Label, repeats: int = 1) -> pl.Series:
    return pl.Series(label.name, label.values, pl.String).gather(np.repeat(label.codes, repeats))


def date_column(name: str, dates: Dates) -> pl.Series:
    return pl.Series(name, dates if dates.dtype == np.dtype("M8[D]") else dates.astype("M8[us]"))


def frame_of(columns: list[pl.Series]) -> pl.DataFrame:
    names = [column.name for column in columns]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"the result has a column {repeated} of its own.", "Rename that column of the sales file.")
    return pl.DataFrame(columns)

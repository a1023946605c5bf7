"""A table as it was loaded, which can say where any of its cells came from."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from storecast.core.arrays import Ints
from storecast.core.errors import InputError, suggest
from storecast.core.labels import Label


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    name: str  # of its file
    first_row: int = 1  # the number that the user's editor shows beside the first row of data

    def __len__(self) -> int:
        return self.frame.height

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case."""
        if name in self.frame.columns:
            return name
        return next((column for column in self.frame.columns if column.casefold() == name.casefold()), None)

    def column(self, name: str) -> pl.Series:
        if (found := self.find(name)) is None:
            raise InputError(f"{self.name} has no column {name}.", suggest(name, self.frame.columns))
        return self.frame[found]

    def place(self, row: int) -> str:
        return f"{self.name}, row {row + self.first_row:,}"

    def distinct(self, name: str) -> tuple[pl.Series, Ints]:
        """A column's distinct values, null included, and each row's position among them.

        Labels and dates repeat, so each is parsed once and not once a row.
        """
        column = self.column(name)
        if column.dtype == pl.String:
            column = column.cast(pl.Categorical(pl.Categories.random()))
        physical = column.to_physical()
        if physical.dtype.is_integer() and not physical.has_nulls() and len(column):
            numbers = physical.to_numpy()
            if int(numbers.max()) - int(numbers.min()) < 4 * len(numbers) + 100_000:
                codes, first = renumber(np.subtract(numbers, numbers.min(), dtype=np.int64))
                return _plain(column.gather(first)), codes
        values = column.unique()
        coded = column.to_frame("value").join(
            values.to_frame("value").with_row_index(), on="value", how="left", nulls_equal=True, maintain_order="left"
        )
        return _plain(values), coded["index"].to_numpy().astype(np.int32)

    def label(self, name: str) -> Label:
        """A column as text, with a code for each row. An empty cell is the empty text."""
        values, codes = self.distinct(name)
        if values.dtype.is_float() and (values.fill_nan(None).drop_nulls() % 1 == 0).all():
            values = values.fill_nan(None).cast(pl.Int64)  # ids that a gap has turned into floats
        label = Label.of(values.name, values.cast(pl.String).str.strip_chars().fill_null("").to_list())
        return Label(self.column(name).name, label.values, label.codes[codes])


def renumber(numbers: Ints) -> tuple[Ints, Ints]:
    """Non-negative numbers as ranks among their distinct values, and a row that holds each of those."""
    if (top := int(numbers.max(initial=0))) > 4 * len(numbers) + 100_000:
        _, first, ranks = np.unique(numbers, return_index=True, return_inverse=True)
        return ranks.astype(np.int32), first
    holder = np.full(top + 1, -1, np.int32)
    holder[numbers] = np.arange(len(numbers), dtype=np.int32)
    return (np.cumsum(holder >= 0, dtype=np.int32) - 1)[numbers], holder[holder >= 0]


def _plain(values: pl.Series) -> pl.Series:
    return values.cast(pl.String) if isinstance(values.dtype, pl.Categorical | pl.Enum) else values

"""A table as it was loaded, which can say where any of its cells came from."""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from storecast.core.arrays import Ints, Mask
from storecast.core.errors import InputError, suggest
from storecast.core.labels import Label
from storecast.core.threads import map_blocks
from storecast.tables.formats import unescaped

SAMPLE = 300
BEYOND = "\0beyond"  # a column for the cells that a row has too many
BLOCK_ROWS = 2**16  # at a time, so that temporary arrays stay in the cache


@dataclass(frozen=True)
class Origin:
    name: str  # of the file
    first_row: int  # the number that the user's editor shows beside its first row of data
    start: int = 0  # where its rows start among those of all files
    lacks: tuple[str, ...] = ()  # columns that other files have


@dataclass(frozen=True, eq=False)
class Table:
    frame: pl.DataFrame
    origins: tuple[Origin, ...]
    usual_decimal: str | None = "."  # what the kind of file implies, where its numbers do not show
    escaped: bool = False  # whether labels may have been guarded against running as formulas
    loaded_rows: Ints | None = None  # each row's position as loaded, once rows have been dropped or repeated
    headers: Label | None = None  # the column that each row's sales were in, once columns have become rows
    _distinct: dict[str, tuple[pl.Series, Ints]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return self.frame.height

    @property
    def name(self) -> str:
        return self.origins[0].name + (f" and {len(self.origins) - 1} more" if len(self.origins) > 1 else "")

    @property
    def names(self) -> list[str]:
        return self.frame.columns

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case, and whether with spaces or underscores."""
        if name in self.names:
            return name
        return next((column for column in self.names if plain_name(column) == plain_name(name)), None)

    def column(self, name: str) -> pl.Series:
        if (found := self.find(name)) is None:
            raise InputError(f"{self.name} has no column {name}.", suggest(name, self.names))
        return self.frame[found]

    def check_everywhere(self, names: list[str]) -> None:
        for origin in self.origins:
            if lacking := next((name for name in names if name in origin.lacks), None):
                raise InputError(
                    f"{origin.name} has no column {lacking}, as the other files do.", "Name its columns alike."
                )

    def place(self, row: int) -> str:
        row = row if self.loaded_rows is None else int(self.loaded_rows[row])
        origin = self.origins[bisect_right([origin.start for origin in self.origins], row) - 1]
        return f"{origin.name}, row {row - origin.start + origin.first_row}"

    def gather(self, rows: Ints) -> "Table":
        loaded = rows if self.loaded_rows is None else self.loaded_rows[rows]
        return replace(
            self, frame=self.frame[rows], loaded_rows=loaded, headers=self.headers and self.headers.take(rows)
        )

    def without(self, dropped: Mask) -> "Table":
        if (first := int(dropped.argmax())) and dropped[first:].all() and self.loaded_rows is None:
            return replace(self, frame=self.frame[:first])
        return self.gather(np.flatnonzero(~dropped)) if dropped.any() else self

    def sample(self, name: str) -> list[str]:
        """Some of a column's cells that are not empty, from all over it, as text."""
        column = self.column(name)
        if column.null_count() > len(column) / 2:
            column = column.drop_nulls()
        picked = (
            column.gather(np.random.default_rng(0).integers(len(column), size=SAMPLE))
            if len(column) > SAMPLE
            else column
        )
        return [text for cell in picked.cast(pl.String).drop_nulls() if (text := cell.strip())]

    def distinct(self, name: str) -> tuple[pl.Series, Ints]:
        """A column's distinct values, null included, and each row's position among them.

        Labels and dates repeat, so each is parsed once and not once a row.
        """
        column = self.column(name)
        if column.name not in self._distinct:
            self._distinct[column.name] = _distinct(column)
        return self._distinct[column.name]

    def index_labels(self) -> None:
        """Find the distinct values of the columns of repeating text side by side, since each will be asked for."""
        names = [name for name, dtype in self.frame.schema.items() if dtype == pl.Categorical][:8]
        map_blocks(lambda block: self.distinct(names[block.start]), len(names), 1)

    def label(self, name: str) -> Label:
        """A column as text, with a code for each row. An empty cell is the empty text."""
        label, codes = self.coded_label(name)
        return label.take(codes)

    def coded_label(self, name: str) -> tuple[Label, Ints]:
        """The label of each distinct value of a column, and each row's distinct value."""
        values, codes = self.distinct(name)
        if values.dtype.is_float() and (values.fill_nan(None).drop_nulls() % 1 == 0).all():
            values = values.fill_nan(None).cast(pl.Int64, strict=False)  # ids that a gap has turned into floats
        texts = values.cast(pl.String).str.strip_chars().fill_null("")
        texts = unescaped(texts) if self.escaped else texts
        looks = looks_of(texts)
        spelling = dict(sorted(zip(looks, texts.to_list(), strict=True), reverse=True))
        return Label.of(self.column(name).name, [spelling[look] for look in looks]), codes


def looks_of(texts: pl.Series) -> list[str]:
    """Names that differ only in their spaces or their Unicode form look the same, and are the same."""
    return texts.str.normalize("NFC").str.replace_all(r"[\s\x00\x{200b}\x{feff}]+", " ").str.strip_chars().to_list()


def plain_name(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def coded() -> pl.Categorical:
    """The type of a column of text that repeats."""
    return pl.Categorical(pl.Categories.random())


def renumber(numbers: Ints) -> tuple[Ints, Ints]:
    """Non-negative numbers as ranks among their distinct values, and those values."""
    if (top := int(numbers.max(initial=0))) > 4 * len(numbers) + 100_000:
        values, ranks = np.unique(numbers, return_inverse=True)
        return ranks.astype(np.int32), values
    present = np.zeros(top + 1, bool)
    present[numbers] = True
    return numbers if present.all() else (np.cumsum(present, dtype=np.int32) - 1)[numbers], np.flatnonzero(present)


def _distinct(column: pl.Series) -> tuple[pl.Series, Ints]:
    if column.dtype == pl.String or column.dtype == pl.Null or isinstance(column.dtype, pl.Enum):
        column = column.cast(pl.String).cast(coded())
    if isinstance(column.dtype, pl.Categorical):
        texts = column.dtype.categories.to_series()
        # Fresh memory costs more than the arithmetic done on it, so the codes are as narrow as they can be.
        narrow = pl.UInt8 if len(texts) < 2**8 else pl.UInt16 if len(texts) < 2**16 else pl.UInt32
        codes, used = renumber(column.to_physical().cast(narrow).fill_null(len(texts)).to_numpy())
        return texts.extend_constant(None, 1).gather(used), codes
    if (column.dtype.is_integer() or column.dtype == pl.Date) and not column.has_nulls() and len(column):
        numbers = column.to_physical().to_numpy()
        if int(numbers.max()) - int(numbers.min()) < 2**31:
            codes, used = renumber(np.subtract(numbers, numbers.min(), dtype=np.int32, casting="unsafe"))
            return pl.Series(used + int(numbers.min())).cast(column.dtype), codes
    values = column.unique()
    found = column.to_frame("value").join(
        values.to_frame("value").with_row_index(), on="value", how="left", nulls_equal=True, maintain_order="left"
    )
    return values, found["index"].to_numpy()

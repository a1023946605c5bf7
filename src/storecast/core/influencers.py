"""Columns that move sales: promotions, prices, events, the weather."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from storecast.core.arrays import Floats, Ints, Rows
from storecast.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Influencer:
    """Values over the history and beyond it. Series with the same values share a row of the table."""

    name: str
    kind: Literal["number", "category", "event"]
    table: Floats  # (distinct rows, periods), float32, NaN where unknown
    rows: Ints  # (series,), into the table
    categories: tuple[str, ...] = ()  # what the values of a category stand for
    observed: bool = False  # not known ahead, as the weather is not
    before: Floats | None = None  # the table of an event before period 0, for when these sales go on from earlier ones

    @classmethod
    def of(cls, name: str, values: Floats, categories: tuple[str, ...] = ()) -> "Influencer":
        """From a (series, periods) array, which holds positions in `categories` if there are any."""
        values = np.ascontiguousarray(values, np.float32)
        seen: dict[bytes, int] = {}
        rows = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in values], np.int32)
        first = np.unique(rows, return_index=True)[1]
        return cls(name, "category" if categories else "number", values[first], rows, categories)

    def window(self, start: int, stop: int) -> Floats:
        """The table over these periods. Where it does not reach, an event is off and anything else unknown."""
        out = np.full((len(self.table), stop - start), 0 if self.kind == "event" else np.nan, np.float32)
        first, last = max(start, 0), min(stop, self.table.shape[1])
        if first < last:
            out[:, first - start : last - start] = self.table[:, first:last]
        return out

    def values(self, start: int, stop: int) -> Floats:
        """(series, periods)."""
        return self.window(start, stop)[self.rows]

    def take(self, rows: Rows) -> "Influencer":
        kept, renumbered = np.unique(self.rows[rows], return_inverse=True)
        before = None if self.before is None else self.before[kept]
        return replace(self, table=self.table[kept], rows=renumbered.astype(np.int32), before=before)

    def shifted(self, periods: int) -> "Influencer":
        """The same values on a calendar that starts `periods` later."""
        table = self.window(periods, max(self.table.shape[1], periods))
        if self.before is not None and (lead := min(-periods, self.before.shape[1])) > 0:
            table[:, -periods - lead : -periods] = self.before[:, -lead:]
        return replace(self, table=table, before=None)

    def overlaid(self, newer: "Influencer", newer_rows: Ints, own_rows: Ints) -> "Influencer":
        """`newer` where it is known, and these values elsewhere.

        The result has a series for each entry of the two arrays, which give its row in either source, or -1.
        """
        if (self.kind == "category") != (newer.kind == "category"):
            raise InputError(f"{self.name} has numbers in one place and text in another.", "Write it in one way.")
        categories = tuple(sorted({*self.categories, *newer.categories}))
        length = max(self.table.shape[1], newer.table.shape[1])
        pairs = np.stack([np.append(self.rows, -1)[own_rows], np.append(newer.rows, -1)[newer_rows]], axis=1)
        distinct, rows = np.unique(pairs, axis=0, return_inverse=True)
        below = self._recoded(categories, length)[distinct[:, 0]]
        above = newer._recoded(categories, length)[distinct[:, 1]]
        table = np.maximum(below, above) if self.kind == "event" else np.where(np.isnan(above), below, above)
        return replace(self, table=table, rows=rows.astype(np.int32), categories=categories, before=None)

    def _recoded(self, categories: tuple[str, ...], length: int) -> Floats:
        """The table in the codes of `categories`, with a last row for series that it does not have."""
        table = np.vstack([self.window(0, length), self.window(-length, 0)[:1]])
        if not self.categories:
            return table
        codes = np.array([*map(categories.index, self.categories), np.nan], np.float32)
        recoded: Floats = codes[np.nan_to_num(table, nan=-1).astype(np.int64)]
        return recoded

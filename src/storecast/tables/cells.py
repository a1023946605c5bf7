"""From rows to the cells of a grid of series by period. Several rows of one cell are repeats, or add up."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, divide
from storecast.core.errors import InputError
from storecast.core.limits import IN_PARTS, MOST_CELLS, MOST_PERIODS, MOST_SERIES
from storecast.core.threads import map_blocks
from storecast.tables.table import BLOCK_ROWS, Table


@dataclass(frozen=True, eq=False)
class Cells:
    shape: tuple[int, int]
    index: Ints  # (rows,), into the flattened grid
    present: Mask  # the cells with a row
    counted: Mask | None = None  # (rows,), if some cells have several: those that are no repeats

    @classmethod
    def of(cls, series: Ints, count: int, positions: Ints, codes: Ints, step: str) -> "Cells":
        """Each row has its series, and its code into the `positions` on the calendar."""
        length = int(positions.max()) + 1
        if length > MOST_PERIODS:
            raise InputError(
                f"the dates span {length:,} {step}s, and the limit is {MOST_PERIODS:,}.",
                "Look for a mistyped year, or give a longer --step.",
            )
        if (
            count > MOST_SERIES
            or count * length > MOST_CELLS
            or (count > max(100_000, len(series) / 1.5) and length > 9)
        ):
            raise InputError(
                f"the keys make {count:,} series of {len(series) / count:.1f} rows each, over {length:,} {step}s. "
                f"The limits are {MOST_SERIES:,} series, {MOST_CELLS:,} cells, and 100,000 series of one row.",
                "One of the keys is probably a receipt or a row number: leave it out of --keys."
                if len(series) < 5 * count
                else IN_PARTS,
            )
        index, present = np.empty(len(series), np.int32), np.zeros(count * length, bool)

        def place(block: slice) -> None:
            index[block] = cells = series[block] * np.int64(length) + positions[codes[block]]
            present[cells] = True

        map_blocks(place, len(index), BLOCK_ROWS)
        several = np.count_nonzero(present) < len(index)
        return cls(
            (count, length), index, present.reshape(count, length), np.ones(len(index), bool) if several else None
        )

    def grid(self, values: Floats, combine: Literal["sum", "mean", "max"]) -> Floats:
        """(series, periods), NaN where no row has a value."""
        out = np.empty(self.present.size, values.dtype)
        map_blocks(lambda block: out[block].fill(np.nan), len(out), 8 * BLOCK_ROWS)
        if self.counted is None:
            map_blocks(lambda block: out.put(self.index[block], values[block]), len(values), BLOCK_ROWS)
            return out.reshape(self.shape)
        used = self.counted & ~np.isnan(values)
        index, values = self.index[used], values[used]
        if combine == "max":
            np.fmax.at(out, index, values)
        else:
            counts = np.bincount(index, minlength=len(out))
            out[:] = divide(np.bincount(index, values, len(out)), counts if combine == "mean" else counts.clip(max=1))
        return out.reshape(self.shape)

    def look_like_transactions(self, values: Floats) -> bool:
        """Pasting gives a cell two or three equal rows. A till gives it now few and now many."""
        counts = np.bincount(self.index)
        counts = counts[counts > 0]
        differing = (counts > 1).mean() >= 0.1 and len(self._conflicts(values)[0]) > 0.2 * (counts - 1).sum()
        return len(np.unique(counts)) >= (3 if differing else 4)

    def without_repeats(self, table: Table, values: Floats, exempt: Mask, remedy: str = "") -> "Cells":
        """Equal rows of a cell count once, and differing ones are an error. `exempt` rows add up all the same."""
        rows, firsts = self._conflicts(values)
        if len(wrong := np.flatnonzero(~exempt[rows])):
            row, first = int(rows[wrong[0]]), int(firsts[wrong[0]])
            by_file = (
                ""
                if table.place(row).split(", row")[0] == table.place(first).split(", row")[0]
                else (" If each file is a series, add file to --keys.")
            )
            raise InputError(
                f"{table.place(first)} and {table.place(row)} are for the same series and date, but have "
                f"{values[first]:.10g} and {values[row]:.10g} ({len(wrong):,} such in all).",
                remedy
                or "Delete the wrong one, name the column that tells them apart in --keys, "
                f"or give --rows transactions to add them up.{by_file}",
            )
        counted = np.ones(len(values), bool)
        later, firsts = self._later(values)
        repeats = later[values[later] == values[firsts]]
        counted[repeats] = exempt[repeats].all()
        return replace(self, counted=counted)

    def _later(self, values: Floats) -> tuple[Ints, Ints]:
        """The rows with a value that are not the first such of their cell, and that first one for each."""
        rows = np.flatnonzero(~np.isnan(values))
        first = np.zeros(self.present.size, np.int64)
        first[self.index[rows[::-1]]] = rows[::-1]
        later = rows[first[self.index[rows]] != rows]
        return later, first[self.index[later]]

    def _conflicts(self, values: Floats) -> tuple[Ints, Ints]:
        later, firsts = self._later(values)
        differs = values[later] != values[firsts]
        return later[differs], firsts[differs]

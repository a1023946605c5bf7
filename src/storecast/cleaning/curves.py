"""Means over windows of many rows, and the line between the two sides of a span."""

from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask
from storecast.core.compiled import kernel


class Cells(NamedTuple):
    """Each with the span that it lies in."""

    series: Ints
    period: Ints
    start: Ints
    stop: Ints

    def take(self, some: Ints | Mask | slice) -> "Cells":
        return Cells(*(column[some] for column in self))

    def moved(self, by: Ints | int) -> "Cells":
        return Cells(self.series, self.period + by, self.start + by, self.stop + by)


class Curves:
    """Rows of logs, with the running sums and counts that give the mean of any window at once."""

    def __init__(self, z: Floats, near: int) -> None:
        self.z, self.near, self.running = z, near, np.zeros((len(z), z.shape[1] + 1, 2), np.float32)
        np.cumsum(np.nan_to_num(z), axis=1, out=self.running[:, 1:, 0])
        np.cumsum(~np.isnan(z), axis=1, out=self.running[:, 1:, 1])

    def mean(self, rows: Ints, start: Ints, stop: Ints) -> Floats:
        return _means(self.running, rows.astype(np.int64, copy=False), start, stop)

    def line(self, rows: Ints, cells: Cells, widths: int = 1) -> Floats:
        return _lines(self.running, rows.astype(np.int64, copy=False), *cells[1:], widths * self.near)

    def above_line(self, rows: Ints, cells: Cells, reach: int = 0) -> Floats:
        return self.mean(rows, cells.period - reach, cells.period + reach + 1) - self.line(rows, cells)


@kernel
def _mean(running: Floats, row: int, start: int, stop: int) -> float:
    last = running.shape[1] - 1
    start, stop = min(max(start, 0), last), min(max(stop, 0), last)
    count = running[row, stop, 1] - running[row, start, 1]
    return (running[row, stop, 0] - running[row, start, 0]) / count if count else np.nan


@kernel
def _means(running: Floats, rows: Ints, start: Ints, stop: Ints) -> Floats:
    out = np.empty(len(rows))
    for i in range(len(rows)):
        out[i] = _mean(running, rows[i], start[i], stop[i])
    return out


@kernel
def _lines(running: Floats, rows: Ints, period: Ints, start: Ints, stop: Ints, near: int) -> Floats:
    """From the mean of `near` periods before each span to that of those after it, or flat if it has one side."""
    out = np.empty(len(rows))
    for i in range(len(rows)):
        before = _mean(running, rows[i], start[i] - near, start[i])
        after = _mean(running, rows[i], stop[i], stop[i] + near)
        along = (period[i] - start[i] + (near + 1) / 2) / (stop[i] - start[i] + near)
        out[i] = after if np.isnan(before) else before if np.isnan(after) else before + (after - before) * along
    return out

"""Rolling cutoffs. The evaluator makes the split, so that a model cannot see beyond it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from storecast.cleaning.scope import large_enough
from storecast.core.arrays import Floats, Ints
from storecast.core.errors import InputError, NothingLeft
from storecast.core.notes import Note, counted
from storecast.core.panel import Panel

SHORTEST_HISTORY = 6


@dataclass(frozen=True, eq=False)
class Fold:
    history: Panel
    actual: Floats  # (series, horizon), NaN where unknown or closed
    rows: Ints  # of the history's series, in the whole panel

    @property
    def cutoff(self) -> np.datetime64:
        cutoff: np.datetime64 = self.history.calendar.dates(self.history.periods - 1, self.history.periods)[0]
        return cutoff


def rolling_cutoffs(panel: Panel, horizon: int, windows: int) -> tuple[list[int], tuple[Note, ...]]:
    """The lengths of history, a horizon apart, with the last window ending where the sales do."""
    lengths = list(range(panel.periods - horizon, SHORTEST_HISTORY - 1, -horizon)[:windows])[::-1]
    if not lengths:
        raise InputError(
            f"{counted(panel.periods, panel.calendar.step)} of sales are too few to backtest a horizon of {horizon}.",
            f"Give a --horizon that leaves at least {SHORTEST_HISTORY} periods to learn from.",
        )
    if len(lengths) < windows:
        return lengths, (Note("few_windows", f"the history has room for {len(lengths)} of the {windows} windows"),)
    return lengths, ()


def given_cutoffs(panel: Panel, cutoffs: Sequence[np.datetime64]) -> list[int]:
    lengths = sorted({panel.periods_until(cutoff) for cutoff in cutoffs})
    if lengths[-1] == panel.periods:
        raise InputError(f"no sales follow the cutoff {max(cutoffs)}.", "Give an earlier one.")
    return lengths


def fold(panel: Panel, length: int, horizon: int, least: float | None = None) -> Fold:
    """Series that begin after the cutoff are left out, as are those that had sold under `least` in the year to it.

    A horizon that runs past the sales is cut short.
    """
    history, actual = replace(panel.until(length), notes=()), panel.sales[:, length : length + horizon]
    if not (kept := history.begun()).any():
        raise NothingLeft(f"there are no sales up to {panel.calendar.date(length - 1)}.", "Give a later cutoff.")
    if least is not None:
        large, notes = large_enough(history, least)
        history, kept = history.noting(*notes), kept & large
    rows = np.flatnonzero(kept)
    return Fold(history, actual, rows) if kept.all() else Fold(history.take(rows), actual[rows], rows)

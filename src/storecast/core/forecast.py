"""A forecast: a joint distribution, with the series and dates that it is for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from storecast.core.arrays import Dates, Floats
from storecast.core.distributions import Distribution
from storecast.core.errors import InputError
from storecast.core.labels import Labels
from storecast.core.notes import Note
from storecast.core.settings import split_commas
from storecast.core.sums import PATHS, Summed

LEVEL = "level"


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    model: str
    labels: Labels
    dates: Dates  # (horizon,)
    distribution: Distribution
    notes: tuple[Note, ...] = ()

    @property
    def mean(self) -> Floats:
        """(series, horizon)."""
        return self.distribution.mean

    def quantiles(self, levels: Sequence[float]) -> Floats:
        """(series, horizon, levels)."""
        return self.distribution.quantiles(levels)

    def paths(self, count: int = PATHS, seed: int = 0) -> Iterator[tuple[slice, Floats]]:
        """Blocks of series, each with its (series, horizon, count) share of the same joint draws."""
        return self.distribution.paths(count, seed)

    def sum(self, groups: Sequence[str] | None = None, periods: ArrayLike | None = None, seed: int = 0) -> Self:
        """Totals, each with a range of its own.

        `groups` names the keys and attributes to keep: an empty list gives the grand total, and None keeps every
        series. `periods` has a value for each date; dates with the same value are summed, under the first of them.
        """
        if self.labels.stacked:
            raise InputError("this forecast holds totals already, which would count twice.", "Sum one without them.")
        names = [key.name for key in self.labels.keys] if groups is None else split_commas(groups)
        labels, group_of = self.labels.grouped(names)
        periods = self.dates if periods is None else np.asarray(periods)
        if periods.shape != self.dates.shape:
            raise InputError(f"periods has {periods.size} values for {len(self.dates)} dates.", "Give one a date.")
        first, period_of = np.unique(periods, return_index=True, return_inverse=True)[1:]
        in_period = (np.argsort(first)[:, None] == period_of).astype(np.float64)  # (periods, horizon)
        summed = Summed(self.distribution, group_of[None], in_period, seed)
        return replace(self, labels=labels, dates=self.dates[np.sort(first)], distribution=summed)

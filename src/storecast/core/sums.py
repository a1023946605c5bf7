"""Distributions of totals. Means add exactly, and ranges come from the joint paths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storecast.core.arrays import Floats, Ints, sum_rows
from storecast.core.distributions import Distribution

PATHS = 1000


@dataclass(frozen=True, eq=False)
class Summed:
    """Sums over dates, and over the series of each group."""

    parts: Distribution
    groups: Ints  # (series,), numbered from 0 with none left out
    periods: Floats  # (periods, horizon): 1 for the dates of each
    seed: int

    @cached_property
    def mean(self) -> Floats:
        return sum_rows(self.parts.mean, self.groups, int(self.groups.max()) + 1) @ self.periods.T

    def quantiles(self, levels: Sequence[float]) -> Floats:
        blocks = [np.quantile(paths, levels, axis=2) for _, paths in self.paths(PATHS, self.seed)]
        return np.moveaxis(np.concatenate(blocks, axis=1), 0, 2)

    def paths(self, count: int, seed: int) -> Iterator[tuple[slice, Floats]]:
        """A group is held only from the first of its series, or of an earlier group's, until the last."""
        last_series = np.zeros(len(self.mean), np.int64)
        last_series[self.groups] = np.arange(len(self.groups))
        complete_after = np.maximum.accumulate(last_series)
        held: dict[int, Floats] = {}
        done = 0
        for block, paths in self.parts.paths(count, seed):
            present, local = np.unique(self.groups[block], return_inverse=True)
            for group, total in zip(present.tolist(), self.periods @ sum_rows(paths, local, len(present)), strict=True):
                held[group] = held[group] + total if group in held else total.copy()
            if (ready := int(np.searchsorted(complete_after, block.stop))) > done:
                yield slice(done, ready), np.stack([held.pop(group) for group in range(done, ready)])
                done = ready

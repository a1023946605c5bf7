"""Distributions made from others. Means add exactly, and the ranges of sums come from the joint paths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storecast.core.arrays import Floats, Ints, divide, sum_rows
from storecast.core.distributions import Coupled, Dependence, Distribution

PATHS, FEWEST_PATHS = 1000, 200
FEW_CELLS = 60_000  # up to which a chart's total takes its range from the paths
MOST_DRAWS = 100_000_000  # over all cells, past which a large chain makes do with fewer paths


def path_count(cells: int) -> int:
    return int(np.clip(MOST_DRAWS / cells, FEWEST_PATHS, PATHS))


@dataclass(frozen=True, eq=False)
class Drawn:
    """Known by its means and by the paths that have been drawn."""

    mean: Floats  # (series, horizon)
    drawn: Floats  # (series, horizon, count)

    def quantiles(self, levels: Sequence[float]) -> Floats:
        # Paths of rare sales can miss their mean by a good part of their range.
        factors = np.where(self.drawn.min(axis=2) >= 0, divide(self.mean, self.drawn.mean(axis=2), 1), 1).clip(0.5, 2)
        # The median-unbiased quantiles. NumPy's own select each level apart, which is slower than one sort.
        ordered, count = np.sort(self.drawn), self.drawn.shape[2]
        places = (np.array(levels) * (count + 1 / 3) - 2 / 3).clip(0, count - 1)
        below, above = ordered[..., np.floor(places).astype(int)], ordered[..., np.ceil(places).astype(int)]
        return np.asarray((below + (above - below) * (places % 1)) * factors[..., None])

    def paths(self, count: int, seed: int) -> Iterator[tuple[slice, Floats]]:
        yield slice(0, len(self.mean)), self.drawn[..., :count]


@dataclass(frozen=True, eq=False)
class Summed:
    """Sums over dates, and over the series of each group."""

    parts: Distribution
    memberships: Ints  # (groupings, series): groups are numbered through all groupings, with none left out
    periods: Floats  # (periods, horizon): the share of each date in each
    seed: int
    start: Floats | None = None  # (series, periods): what each sum starts from

    @cached_property
    def mean(self) -> Floats:
        by_period = self.parts.mean @ self.periods.T + (0 if self.start is None else self.start)
        sums: Floats = np.sum(
            [sum_rows(by_period, groups, int(self.memberships.max()) + 1) for groups in self.memberships], 0
        )
        return sums

    def quantiles(self, levels: Sequence[float]) -> Floats:
        drawn = self.paths(path_count(self.parts.mean.size), self.seed)
        return np.concatenate([Drawn(self.mean[rows], paths).quantiles(levels) for rows, paths in drawn])

    def paths(self, count: int, seed: int) -> Iterator[tuple[slice, Floats]]:
        """A group is held only from the first of its series until the last of its own and of all earlier groups."""
        from storecast.core.paths import summed_rows

        last_series = np.zeros(len(self.mean), np.int64)
        last_series[self.memberships] = np.arange(self.memberships.shape[1])
        complete_after = np.maximum.accumulate(last_series)
        held: dict[int, Floats] = {}
        done = 0
        by_date = np.array_equal(self.periods, np.eye(self.periods.shape[1]))
        for block, paths in self.parts.paths(count, seed):
            paths = paths if by_date else self.periods @ paths
            paths = paths if self.start is None else paths + self.start[block, :, None]
            for groups in self.memberships:
                present, local = np.unique(groups[block], return_inverse=True)
                totals = summed_rows(paths.reshape(len(paths), -1), local, len(present)).reshape(-1, *paths.shape[1:])
                for group, total in zip(present.tolist(), totals, strict=True):
                    held[group] = held[group] + total if group in held else total.copy()
            if (ready := int(np.searchsorted(complete_after, block.stop))) > done:
                yield slice(done, ready), np.stack([held.pop(group) for group in range(done, ready)])
                done = ready


@dataclass(frozen=True, eq=False)
class Scaled:
    original: Distribution
    factors: Floats  # (series, horizon), none negative

    @cached_property
    def mean(self) -> Floats:
        return self.original.mean * self.factors

    def quantiles(self, levels: Sequence[float]) -> Floats:
        return self.original.quantiles(levels) * self.factors[..., None]

    def paths(self, count: int, seed: int) -> Iterator[tuple[slice, Floats]]:
        for block, paths in self.original.paths(count, seed):
            yield block, paths * self.factors[block, :, None]


@dataclass(frozen=True, eq=False)
class Stacked:
    """The rows of one distribution under those of another. Made from the same paths, they are still joint."""

    parts: tuple[Distribution, ...]
    together: Distribution | None = None  # the same, where that draws the paths only once

    @cached_property
    def mean(self) -> Floats:
        return np.concatenate([part.mean for part in self.parts])

    def quantiles(self, levels: Sequence[float]) -> Floats:
        return np.concatenate([part.quantiles(levels) for part in ([self.together] if self.together else self.parts)])

    def paths(self, count: int, seed: int) -> Iterator[tuple[slice, Floats]]:
        offset = 0
        for part in self.parts:
            for block, paths in part.paths(count, seed):
                yield slice(offset + block.start, offset + block.stop), paths
            offset += len(part.mean)


def total_range(distribution: Distribution, rows: Ints) -> Floats:
    """(horizon + 1, 2): p10 and p90 of these series' total, on each date and then over all of them.

    A large chain has no time for paths, and takes a normal with the variance that they would have.
    """
    count, horizon = distribution.mean.shape
    coupled = distribution.original if isinstance(distribution, Scaled) else distribution
    if distribution.mean.size <= FEW_CELLS or not isinstance(coupled, Coupled):
        periods = np.vstack([np.eye(horizon), np.ones(horizon)])
        ranges = Summed(distribution, 1 - np.isin(np.arange(count), rows)[None], periods, 0).quantiles([0.1, 0.9])[0]
    else:
        spread = np.diff(distribution.quantiles([0.1, 0.9])[rows])[..., 0] / 2
        ranges = normal_range(distribution.mean[rows], spread, coupled.dependence.take(rows))
        ranges = ranges if coupled.signed[rows].any() else ranges.clip(0)
    if len(rows) == 1:
        ranges[:-1] = distribution.quantiles([0.1, 0.9])[rows[0]]
    return np.asarray(ranges)


def normal_range(mean: Floats, spread: Floats, dependence: Dependence) -> Floats:
    """As `total_range`, from each cell's mean and half of its range."""
    shocks, carried, horizon = dependence.shocks, dependence.persistence, mean.shape[1]
    # A lasting error is a walk, whose step on one date is in the errors of all the later ones.
    lasting = (spread * np.sqrt(carried / np.arange(1, horizon + 1)))[:, ::-1].cumsum(axis=1)
    loads, own = np.hstack([spread, lasting, spread * np.sqrt(1 - carried)]), 1 - (shocks**2).sum(axis=1)
    variances = ((shocks.T @ loads) ** 2).sum(axis=0) + own.clip(0) @ loads**2
    total, reach = mean.sum(axis=0), np.sqrt(np.append(variances[:horizon], variances[horizon:].sum()))
    return np.asarray(np.append(total, total.sum())[:, None] + reach[:, None] * [-1, 1])

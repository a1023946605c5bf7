"""The rules of a contest: fit on the first 75% of a series, judge on the rest, and prefer the simpler in a near tie."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from storecast.core.account import Entry
from storecast.core.arrays import Floats, Ints, Mask, PerSeries, divide

TRAINING = 0.75
MOST_ORIGINS = 24
TIE, LUCK = 0.05, 1.0  # errors are a near tie within this share, or within this many times 1/√(values held out)
MOST_CYCLES = 4


class Holdout(NamedTuple):
    training: Ints  # (series,): the first period that is held out
    origins: Ints  # (series, origins): the first period of each trial forecast, rising
    steps: int

    @classmethod
    def of(cls, sales: Floats, horizon: int) -> "Holdout":
        periods, seen = sales.shape[1], np.cumsum(~np.isnan(sales), axis=1, dtype=np.int32)
        training = (seen <= TRAINING * seen[:, -1:]).sum(axis=1)
        steps = min(horizon, periods // 4 + 1)
        count = int(np.clip(periods // steps, 3, MOST_ORIGINS))
        return cls(training, training[:, None] + (periods - training[:, None]) * np.arange(count) // count, steps)

    def hidden(self, sales: Floats) -> Floats:
        """The sales without those that are held out."""
        return np.where(np.arange(sales.shape[1]) < self.training[:, None], sales, np.nan)


class Trials(NamedTuple):
    """What some entrants forecast from each origin, and what they turned out to be."""

    forecasts: Floats  # (series, entrants, origins, steps)
    ranks: Floats  # (series, entrants): the lower, the simpler; NaN for one that could not enter
    cycles: Ints  # (series, entrants, MOST_CYCLES), or -1
    orders: Ints  # (series, entrants)


@dataclass(frozen=True, eq=False)
class Leaderboard(PerSeries):
    entrants: tuple[tuple[str, ...], ...]  # each one's model and trend
    cycle_names: tuple[str, ...]
    errors: Floats  # (series, entrants), NaN for one that did not enter
    cycles: Ints
    orders: Ints
    scaled: Mask  # (series,): whether the errors are over the mean sales, since some sales were 0 or near it
    winner: Ints  # (series,)
    miss: Floats  # (series,): the winner's typical error, as a standard deviation

    def entries(self, refits: Sequence[tuple[str, tuple[str, ...], int]]) -> list[tuple[Entry, ...]]:
        """The best first. The winner is shown with the trend, cycles and order that it has on all of the sales."""
        boards = []
        for row, refit in enumerate(refits):
            entries = []
            for column in np.argsort(self.errors[row], kind="stable").tolist():
                (model, trend), error, won = self.entrants[column], self.errors[row, column], column == self.winner[row]
                cycles = tuple(self.cycle_names[cycle] for cycle in self.cycles[row, column] if cycle >= 0)
                trend, cycles, order = refit if won else (trend, cycles, int(self.orders[row, column]))
                if won or not np.isnan(error):
                    entries.append(
                        Entry(
                            model,
                            trend,
                            cycles,
                            order,
                            float(error),
                            "scaled" if self.scaled[row] else "mape",
                            bool(won),
                        )
                    )
            boards.append(tuple(entries))
        return boards


def judge(
    sales: Floats, holdout: Holdout, trials: Trials, entrants: tuple[tuple[str, ...], ...], cycle_names: tuple[str, ...]
) -> Leaderboard:
    rows, periods = np.arange(len(sales)), holdout.origins[..., None] + np.arange(holdout.steps)
    actual = np.pad(sales, ((0, 0), (0, holdout.steps)), constant_values=np.nan)[
        rows[:, None], periods.reshape(len(rows), -1)
    ]
    known = ~np.isnan(actual)
    actual[~known] = 0
    count = known.sum(axis=1)
    usual = divide(np.abs(actual).sum(axis=1), count, 0)
    # One sale near zero would outweigh all the rest in a percentage.
    scaled = (known & (actual <= 0.05 * usual[:, None])).any(axis=1)
    weights = divide(
        known, np.where(scaled[:, None], np.where(usual > 0, usual, 1)[:, None], actual) * count[:, None], 0
    )
    floor = np.where((sales < 0).any(axis=1), -np.inf, 0)[:, None, None]
    misses = np.abs(np.maximum(trials.forecasts.reshape(*trials.ranks.shape, -1), floor) - actual[:, None])
    errors = np.where(np.isnan(trials.ranks) | (count == 0)[:, None], np.nan, np.vecdot(misses, weights[:, None]))
    held_out = (~np.isnan(sales)).sum(axis=1) * (1 - TRAINING)
    limit = np.fmin.reduce(errors, axis=1) * (1 + np.maximum(TIE, LUCK / np.sqrt(held_out))) + 1e-9
    winner = (np.nan_to_num(trials.ranks, nan=2e3) + 1e3 * ~(errors <= limit[:, None])).argmin(axis=1)
    miss = np.sqrt(np.pi / 2) * divide((misses[rows, winner] * known).sum(axis=1), count)
    return Leaderboard(entrants, cycle_names, errors, trials.cycles, trials.orders, scaled, winner, miss)


def tempered(spread: Floats, miss: Floats) -> Floats:
    """The spread that a model works out for itself, drawn toward the errors that it made on the held-out sales."""
    ratio = np.nan_to_num(divide(miss, spread.mean(axis=1), 1), nan=1).clip(0.7, 3)
    return np.asarray(spread * ratio[:, None] ** 0.4)

"""Scoring a model on successive cutoffs: by its errors, and by how far each forecast swings from the one before."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from storecast.core.errors import InputError
from storecast.core.notes import counted
from storecast.core.panel import Panel
from storecast.core.protocols import Model
from storecast.core.quantiles import DECILES
from storecast.evaluation.folds import SHORTEST_HISTORY, fold
from storecast.evaluation.metrics import quantile_losses

SWING_COST = 0.25  # of an error of the same size
LEAST_GAIN = 0.005


class Score(NamedTuple):
    """Both are shares of the sales."""

    wql: float
    swing: float

    @property
    def loss(self) -> float:
        return self.wql + SWING_COST * self.swing

    def beats(self, other: "Score") -> bool:
        return self.loss < (1 - LEAST_GAIN) * other.loss


class Attempt(NamedTuple):
    changes: dict[str, str]  # to the present settings, as --set takes them
    score: Score
    pruned: bool  # and so scored on the first cutoffs only
    seconds: float


class Cutoffs(NamedTuple):
    """Lengths of history. Nothing that `check` is scored on has a part in `search`."""

    search: list[int]
    check: list[int]  # of which the first only gives the swing

    @classmethod
    def of(cls, panel: Panel, horizon: int, windows: int) -> "Cutoffs":
        stride, last = max(horizon // 2, 1), panel.periods - horizon
        newest = last - max(horizon, stride + 1)
        search = list(range(newest, max(SHORTEST_HISTORY, panel.periods // 3) - 1, -stride)[:windows])[::-1]
        if len(search) < 2:
            raise InputError(
                f"{counted(panel.periods, panel.calendar.step)} are too few to tune for a horizon of {horizon}.",
                "It takes four horizons or so. Give a shorter --horizon.",
            )
        return cls(search, [last - stride, last])


def running_scores(
    model: Model, panel: Panel, lengths: Sequence[int], horizon: int, scored: int = 0
) -> Iterator[Score]:
    """The score so far, after each cutoff from the `scored`th on. Each is a fit of its own, as a week's run may be."""
    sums, before = np.zeros(4), np.full((len(panel), 0), np.nan)
    for number, length in enumerate(lengths):
        # One period ahead has nothing in common with the next forecast, so there are at least two.
        split = fold(panel, length, max(horizon, 2))
        forecast, actual = model.fit(split.history, split.actual.shape[1]).forecast(), split.actual[:, :horizon]
        if number >= scored:
            losses = quantile_losses(actual, forecast.quantiles(DECILES)[:, :horizon])
            sums[:2] += np.nansum(losses), np.nansum(np.abs(actual))
        if number:
            earlier = before[split.rows, length - lengths[number - 1] :]
            sold = split.actual[:, : earlier.shape[1]]
            moves = np.abs(forecast.mean[:, : earlier.shape[1]] - earlier + 0 * sold)
            sums[2:] += np.nansum(moves), np.nansum(np.abs(sold + 0 * earlier))
        before = np.full((len(panel), forecast.mean.shape[1]), np.nan)
        before[split.rows] = forecast.mean
        if number >= scored:
            yield Score(*(float(top / bottom) if bottom else 0.0 for top, bottom in sums.reshape(2, 2)))

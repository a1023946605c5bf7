"""From the members' predictions to one: a table of quantiles for each series and date."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Rows
from storecast.core.distributions import Prediction
from storecast.models.tabled import P50, SCORES


class Votes(NamedTuple):
    """What the members say of some cells, after the guard. The cells' axes come after the members'."""

    means: Floats  # (members, ...)
    quantiles: Floats  # (members, ..., scores)

    @classmethod
    def of(cls, predictions: Sequence[Prediction], trust: Floats, rows: Rows) -> "Votes":
        from storecast.models.auto.guard import guard

        means = np.stack([each.mean[rows] for each in predictions], dtype=np.float64)
        quantiles = np.stack([each.at(rows, SCORES[None, None]) for each in predictions], dtype=np.float64)
        guard(means, quantiles, np.ascontiguousarray(trust[rows], np.float64))
        return cls(means, quantiles)


def widened(quantiles: Floats, factors: Floats) -> Floats:
    """About the median. `factors` has no axis of scores."""
    median = quantiles[..., P50, None]
    return median + factors[..., None] * (quantiles - median)

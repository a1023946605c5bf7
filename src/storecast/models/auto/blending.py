"""From the members' predictions to one: a table of quantiles for each series and date."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Rows, divide
from storecast.core.distributions import Prediction
from storecast.models.tabled import P10, P50, P90, SCORES

ASTRAY = 3.0  # the referee's standard deviations at which a member keeps half of its say
SHAPE_KEPT = 0.5  # the referee's share in the shape of the distribution, over and above its weight


class Votes(NamedTuple):
    """What the members say of some cells, after the guard. The cells' axes come after the members'."""

    means: Floats  # (members, ...)
    quantiles: Floats  # (members, ..., scores)

    @classmethod
    def of(cls, predictions: Sequence[Prediction], trust: Floats, rows: Rows) -> "Votes":
        """The first member is the referee: its effects are pooled and bounded, and it knows how sure it is.

        Another that is far from it, or gives no number, is drawn in to it.
        """
        means = np.stack([each.mean[rows] for each in predictions])
        quantiles = np.stack([each.at(rows, SCORES[None, None]) for each in predictions])
        referee = quantiles[0]
        spread = np.maximum((referee[..., -3] - referee[..., 2]) / 3.3, means[0] - referee[..., P50])
        sound = np.isfinite(quantiles[..., 0] + quantiles[..., -1] + means)
        means, quantiles = np.where(sound, means, means[0]), np.where(sound[..., None], quantiles, referee)
        say = trust[rows, None] / (1 + divide(means - means[0], ASTRAY * spread, 1e9).clip(-1e9, 1e9) ** 4)
        # Its spread is held to the same rule: a range many times the referee's has missed what the referee explains.
        width = (quantiles[..., P90] - quantiles[..., P10]) / 2.56
        say /= 1 + divide(width, ASTRAY * spread, 1e9).clip(0, 1e9) ** 4
        moved = means[0] + say * (means - means[0])
        shifted = referee + (moved - means[0])[..., None]
        scaled = referee * divide(moved, means[0], 1).clip(0, 20)[..., None]
        shaped = np.where(((referee[..., P10] >= 0) & (means[0] > 0))[..., None], scaled, shifted)
        own = referee + say[..., None] * (quantiles - referee) * (referee != 0)  # a likely 0 is not averaged away
        return cls(moved, SHAPE_KEPT * shaped + (1 - SHAPE_KEPT) * own)


def widened(quantiles: Floats, factors: Floats) -> Floats:
    """About the median. `factors` has no axis of scores."""
    median = quantiles[..., P50, None]
    return median + factors[..., None] * (quantiles - median)

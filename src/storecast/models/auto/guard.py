"""The first member is the referee: its effects are pooled and bounded, and it knows how sure it is."""

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.compiled import kernel
from storecast.models.tabled import P10, P50, P90

ASTRAY = 3.0  # the referee's standard deviations at which a member keeps half of its say
SHAPE_KEPT = 0.5  # the referee's share in the shape of the distribution, over and above its weight


@kernel
def _say(distance: float, spread: float) -> float:
    return 1 / (1 + min(abs(distance / (ASTRAY * spread)), 1e9) ** 4) if spread > 0 else 0.0


@kernel
def guard(means: Floats, quantiles: Floats, trust: Floats) -> None:
    """Draws a member that is far from the referee, or gives no number, in to it. `trust` is that of each series."""
    members, series, horizon, scores = quantiles.shape
    for row in range(series):
        for step in range(horizon):
            centre, referee = means[0, row, step], quantiles[0, row, step]
            spread = max((referee[-3] - referee[2]) / 3.3, centre - referee[P50])
            for member in range(1, members):
                mean, own = means[member, row, step], quantiles[member, row, step]
                if not abs(own[0] + own[-1] + mean) < np.inf:
                    means[member, row, step] = centre
                    for k in range(scores):
                        own[k] = referee[k]
                    continue
                # A range many times the referee's has missed what the referee explains.
                width = max(own[P90] - own[P10], 0.0) / 2.56
                say = trust[row] * _say(mean - centre, spread) * _say(width, spread)
                means[member, row, step] = moved = centre + say * (mean - centre)
                scales = referee[P10] >= 0 and centre > 0
                factor, shift = (min(max(moved / centre, 0.0), 20.0), 0.0) if scales else (1.0, moved - centre)
                for k in range(scores):
                    drawn = referee[k] + say * (own[k] - referee[k]) * (referee[k] != 0)  # a likely 0 stays so
                    own[k] = SHAPE_KEPT * (factor * referee[k] + shift) + (1 - SHAPE_KEPT) * drawn

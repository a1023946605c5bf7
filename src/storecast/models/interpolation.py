"""Reading a table of quantiles at any normal score."""

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.compiled import kernel


@kernel
def interpolate(table: Floats, knots: Floats, scores: Floats) -> Floats:
    """In straight lines, which run on past either end. An axis of `scores` that has length 1 is broadcast."""
    out = np.empty((table.shape[0], table.shape[1], scores.shape[2]))
    steep = 1 / (knots[1:] - knots[:-1])
    for series in range(table.shape[0]):
        for step in range(table.shape[1]):
            values, wanted = table[series, step], scores[series % scores.shape[0], step % scores.shape[1]]
            for i in range(len(wanted)):
                below = 0
                for knot in range(1, len(knots) - 1):
                    below += wanted[i] >= knots[knot]
                rise = (values[below + 1] - values[below]) * steep[below]
                out[series, step, i] = values[below] + rise * (wanted[i] - knots[below])
    return out

"""Kernels for medians and spreads that a few wild values do not move."""

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.compiled import kernel

LEAST_SPREAD = 1e-4


@kernel
def spread_of(residuals: Floats, count: int, strict: bool) -> float:
    """The standard deviation that the bulk of the residuals implies, if need be with a third of them wild."""
    rounds, reach, to_deviation = (6, 2.5, 1.55) if strict else (3, 4.0, 1.26)
    limit, mean = np.inf, 0.0
    for _ in range(rounds):
        total, kept = 0.0, 0
        for t in range(count):
            size = abs(residuals[t])
            total += size if size <= limit else 0.0
            kept += size <= limit
        mean = total / max(kept, 1)
        limit = reach * mean
    return max(to_deviation * mean, LEAST_SPREAD)


@kernel
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel
def running_median(values: Floats, count: int, out: Floats) -> None:
    """The median of five, held level at both ends."""
    if count < 5:
        out[:count] = values[0]
        return
    for t in range(count - 4):
        a, b, c, d = values[t], values[t + 1], values[t + 3], values[t + 4]
        out[t + 2] = _middle(values[t + 2], max(min(a, b), min(c, d)), min(max(a, b), max(c, d)))
    for t in range(2):
        out[t], out[count - 1 - t] = out[2], out[count - 3]


@kernel
def median(values: Floats, count: int) -> float:
    """Of the first few values, which it sorts. NaN if there are none."""
    for i in range(1, count):
        value, j = values[i], i
        while j and values[j - 1] > value:
            values[j], j = values[j - 1], j - 1
        values[j] = value
    return float(values[(count - 1) // 2] + values[count // 2]) / 2 if count else np.nan

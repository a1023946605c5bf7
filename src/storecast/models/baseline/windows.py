"""Sums and means along time, for all series at once."""

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.compiled import kernel


@kernel
def around(values: Floats, width: int, whole: bool) -> Floats:
    """The sum of a window around each period. A `whole` one is moved inward at the ends, and any other cut short."""
    periods = values.shape[1]
    out, sums = np.empty(values.shape), np.zeros(periods + 1)
    for series in range(len(values)):
        for t in range(periods):
            sums[t + 1] = sums[t] + values[series, t]
        for t in range(periods):
            low = max(min(t - width // 2, periods - width), 0) if whole else t - width // 2
            out[series, t] = sums[np.uint64(min(low + width, periods))] - sums[np.uint64(max(low, 0))]
    return out


@kernel
def lately(top: Floats, bottom: Floats, half_life: float) -> Floats:
    """At each period, Σtop / Σbottom so far, with weights that fade only while `bottom` is above 0."""
    out, keep = np.empty(top.shape), 0.5 ** (1 / half_life)
    for series in range(len(top)):
        above = below = 1e-9
        for t in range(top.shape[1]):
            if bottom[series, t] > 0:
                above, below = keep * above + top[series, t], keep * below + bottom[series, t]
            out[series, t] = above / below
    return out


def earlier(values: Floats, lag: int) -> Floats:
    """Each period's value `lag` before it, or NaN."""
    return np.pad(values, ((0, 0), (lag, 0)), constant_values=np.nan)[:, : values.shape[1]]


@kernel
def best_levels(sales: Floats, exposure: Floats, half_lives: Floats) -> tuple[Floats, Floats, Floats]:
    """Each series' last level, the half-life that best foresaw its next period, and that one's errors, or NaN.

    Errors are in units of the level, as if at an exposure of 1, and are squared only up to 4 times their usual size.
    """
    lanes, keep = len(half_lives), 0.5 ** (1 / half_lives)
    levels, chosen, errors = np.empty(len(sales)), np.empty(len(sales)), np.full(sales.shape, np.nan)
    missed = np.empty((sales.shape[1], lanes))
    for series in range(len(sales)):
        above, below, sizes, losses = np.full(lanes, 1e-9), np.full(lanes, 1e-9), np.zeros(lanes), np.zeros(lanes)
        seen = 0
        for t in range(sales.shape[1]):
            y, x = sales[series, t], exposure[series, t]
            if x > 0:
                root = (seen > 0) / np.sqrt(x)
                for i in range(lanes):
                    missed[t, i] = (y - x * above[i] / below[i]) * root
                    above[i], below[i] = keep[i] * above[i] + y, keep[i] * below[i] + x
                    sizes[i] += abs(missed[t, i])
                seen += 1
        limit = 4 * sizes.min() / max(seen - 1, 1)
        for t in range(sales.shape[1]):
            for i in range(lanes if exposure[series, t] > 0 else 0):
                size = abs(missed[t, i])
                losses[i] += min(size, limit) * (2 * size - min(size, limit))
        best = 0
        for i in range(lanes):
            best = i if losses[i] <= losses[best] * (1 + 1e-9) else best
        levels[series], chosen[series], seen = above[best] / below[best], half_lives[best], 0
        for t in range(sales.shape[1]):
            if exposure[series, t] > 0:
                errors[series, t], seen = missed[t, best] if seen else np.nan, 1
    return levels, chosen, errors

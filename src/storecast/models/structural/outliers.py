"""Weights that take the pull out of outliers, and the dates of sudden shifts in level."""

from math import sqrt

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel

LEAST_SPREAD = 1e-4
SCREEN_REACH, REACH = 5.0, 3.0  # standard deviations within which a value has its full weight: before a fit, and after
SHIFTS = 4  # the most that a series may have


@kernel
def _weight(residual: float, limit: float) -> float:
    """1 within the limit. Beyond it, the pull (weight times residual) falls back toward nothing."""
    return min(1.0, limit**2 / max(residual**2, 1e-300))


@kernel
def _spread(residuals: Floats, count: int) -> float:
    """The standard deviation that the bulk of the residuals implies."""
    limit, mean = np.inf, 0.0
    for _ in range(3):
        total, kept = 0.0, 0
        for t in range(count):
            size = abs(residuals[t])
            total += size if size <= limit else 0.0
            kept += size <= limit
        mean = total / max(kept, 1)
        limit = 4 * mean
    return max(1.26 * mean, LEAST_SPREAD)


@kernel
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel
def _running_median(values: Floats, count: int, out: Floats) -> None:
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
def screen(z: Floats, shapes: Floats, group: Ints, floor: Floats) -> tuple[Floats, Floats]:
    """Before any fit, weigh each value by how far it stands from its neighbours, once its group's shape is taken out.

    Returns the weights, and each series' spread. `floor` is the least distance that can make an outlier.
    """
    weight, spreads = np.zeros(z.shape), np.empty(len(z))
    values, medians, places = np.empty(z.shape[1]), np.empty(z.shape[1]), np.empty(z.shape[1], np.uint32)
    for series in range(len(z)):
        shape, kept = shapes[group[series]], np.uint64(0)
        for t in range(z.shape[1]):
            values[kept], places[kept] = z[series, t] - shape[t], t
            kept += np.uint64(z[series, t] == z[series, t])
        count = np.int64(kept)
        _running_median(values, count, medians)
        for i in range(count):
            values[i] -= medians[i]
        spreads[series] = 1.25 * _spread(values, count)  # a median is often the value itself
        limit = max(SCREEN_REACH * spreads[series], floor[series])
        for i in range(count):
            values[i] = _weight(values[i], limit)
        for i in range(count):
            weight[series, places[i]] = values[i]
    return weight, spreads


@kernel
def reweigh(
    z: Floats,
    fit: tuple[Floats, Floats, Floats],
    floor: Floats,
    decay: Floats,
    wanted: Ints,
    out: tuple[Floats, Floats, Floats],
) -> Floats:
    """Weigh each value by its residual, and return how far that moves each wanted series, in standard deviations.

    `fit` is the trend, the effects and the noise variance. `out` takes the weights, the weighted residuals, and
    their correlation from one period to the next.
    """
    moves = np.empty(len(wanted))
    for row, series in enumerate(wanted):
        weight, residuals = out[0][series], out[1][series]
        for t in range(len(weight)):
            residuals[t] = z[series, t] - fit[0][series, t] - fit[1][series, t] if weight[t] > 0 else np.nan
        # A fit with many coefficients leaves small residuals, and its noise variance allows for that.
        spread = max(_spread(residuals, len(residuals)), 0.7 * sqrt(fit[2][series]))
        limit, moved = max(REACH * spread, floor[series]), 0.0
        for t in range(len(weight)):
            residual = residuals[t] if weight[t] > 0 else 0.0
            new = _weight(residual, limit)
            moved += ((new * decay[t] - weight[t]) * residual) ** 2
            weight[t], residuals[t] = new * decay[t] if weight[t] > 0 else 0.0, new * residuals[t]
        squares = products = 1e-300
        for t in range(len(weight) - 1):
            product = residuals[t] * residuals[t + 1]
            squares += residuals[t] ** 2 if product == product else 0.0
            products += product if product == product else 0.0
        moves[row], out[2][series] = sqrt(moved) / spread, min(max(products / squares, 0.0), 0.95)
    return moves


@kernel
def find_shifts(z: Floats, effects: Floats, weight: Floats, window: int, reach: float) -> Ints:
    """(series, SHIFTS): the first period of each new level, or 0.

    A shift is a jump between the means of the windows on either side that is rare for the series, and abrupt.
    """
    shifts = np.zeros((len(z), SHIFTS), np.int64)
    periods = z.shape[1]
    values, smooth, totals, jumps = np.empty(periods), np.empty(periods), np.zeros(periods + 1), np.empty(periods)
    places, near = np.empty(periods, np.int64), max(window // 3, 2)
    shortest = max(window // 2, 3)
    for series in range(len(z)):
        count = 0
        for t in range(periods):
            values[count], places[count] = z[series, t] - effects[series, t], t
            count += weight[series, t] > 0
        if count < 2 * window:
            continue
        _running_median(values, count, smooth)
        for i in range(count):
            totals[i + 1] = totals[i] + smooth[i]
        candidates = count - 2 * shortest + 1
        for i in range(candidates):
            at = i + shortest
            before, after = min(window, at), min(window, count - at)
            jumps[i] = (totals[at + after] - totals[at]) / after - (totals[at] - totals[at - before]) / before
        limit = reach * _spread(jumps, candidates)
        for found in range(SHIFTS):
            best = 0
            for i in range(candidates):
                if abs(jumps[i]) > abs(jumps[best]):
                    best = i
            jump, at = jumps[best], best + shortest
            if abs(jump) <= max(limit, 0.05):
                break
            # The medians blur the date a little, so the values themselves settle it.
            midway = (totals[at] - totals[max(at - window, 0)]) / min(window, at) + jump / 2
            score = top = 0.0
            first = at = max(at - near, 1)
            for i in range(first, min(first + 2 * near, count - 2)):
                score -= max(-0.5, min(0.5, (values[i] - midway) / jump))
                if score > top:
                    top, at = score, i + 1
            before, after = min(near, at), min(near, count - at)
            abrupt = (totals[at + after] - totals[at]) / after - (totals[at] - totals[at - before]) / before
            if abrupt / jump > 0.6:
                shifts[series, found] = places[at]
            for i in range(max(best - window + 1, 0), min(best + window, candidates)):
                jumps[i] -= jump * (1 - abs(i - best) / window)
    return shifts

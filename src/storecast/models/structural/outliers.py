"""Weights that take the pull out of outliers, and the dates of sudden shifts in level."""

from math import sqrt

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel
from storecast.core.robust import LEAST_SPREAD, running_median, spread_of

LEAST_LEFT = 0.4
SCREEN_REACH, REACH = 5.0, 3.0  # standard deviations within which a value has its full weight: before a fit, and after
SHIFTS = 4  # the most that a series may have
SHIFT_REACH, LEAST_SHIFT = 4.5, 0.05  # a shift is at least this many usual jumps, and this share of the sales


@kernel
def outlier_weight(residual: float, limit: float) -> float:
    """1 within the limit. Beyond it, the pull (weight times residual) falls back toward nothing."""
    return min(1.0, limit**2 / max(residual**2, 1e-300))


@kernel
def screen(z: Floats, floor: Floats, year: float) -> tuple[Floats, Floats]:
    """Before any fit, weigh each value by how far it stands from its neighbours.

    A peak that stands at the same date in the next year too is no outlier.
    Returns the weights, and each series' spread. `floor` is the least distance that can make an outlier.
    """
    weight, spreads = np.zeros(z.shape), np.empty(len(z))
    periods, lag = z.shape[1], round(year)
    values, medians, places = np.empty(periods), np.empty(periods), np.empty(periods, np.uint32)
    distances, slack = np.empty(periods), 1 if year > 20 else 0
    for series in range(len(z)):
        kept = np.uint64(0)
        for t in range(z.shape[1]):
            values[kept], places[kept] = z[series, t], t
            kept += np.uint64(z[series, t] == z[series, t])
        count = int(np.int64(kept))
        running_median(values, count, medians)
        for i in range(count):
            values[i] -= medians[i]
        spreads[series] = 1.25 * spread_of(values, count, False)  # a median is often the value itself
        limit = max(SCREEN_REACH * spreads[series], floor[series])
        distances[:] = 0
        for i in range(count):
            weight[series, places[i]], distances[places[i]] = 1, values[i]
        for t in range(periods):
            if abs(distances[t]) > limit:
                echo = 0.0
                for then in (t - lag, t + lag):
                    for other in range(max(then - slack, 0), min(then + slack + 1, periods)):
                        echo = max(echo, distances[other] / distances[t])
                weight[series, t] = 1.0 if 0.5 < echo < 2 and lag > 1 else outlier_weight(distances[t], limit)
    return weight, spreads


@kernel
def reweigh(
    z: Floats,
    fit: tuple[Floats, Floats, Floats],
    first_spread: Floats,
    floor: Floats,
    decay: Floats,
    wanted: Ints,
    out: tuple[Floats, Floats, Floats, Floats],
) -> Floats:
    """Weigh each value by its residual, and return how far that moves each wanted series, in standard deviations.

    `fit` is the trend, the effects, and the degrees of freedom that they took. `out` takes the weights, the weighted
    residuals, the noise variance, and the residuals' correlation from one period to the next.
    """
    moves = np.empty(len(wanted))
    for row, series in enumerate(wanted):
        weight, residuals, count = out[0][series], out[1][series], 0.0
        for t in range(len(weight)):
            residuals[t] = z[series, t] - fit[0][series, t] - fit[1][series, t] if weight[t] > 0 else np.nan
            count += weight[t]
        # Residuals hold only a share of the noise. If that is too little to go by, the screen's spread makes it up.
        left = max(1 - fit[2][series] / count, LEAST_LEFT)
        borrowed = (left - max(1 - fit[2][series] / count, 0.0)) * first_spread[series] ** 2
        spread = sqrt((spread_of(residuals, len(residuals), False) ** 2 + borrowed) / left)
        limit, moved, noise = max(REACH * spread, floor[series]), 0.0, 0.0
        for t in range(len(weight)):
            residual = residuals[t] if weight[t] > 0 else 0.0
            new = outlier_weight(residual, limit)
            moved += ((new * decay[t] - weight[t]) * residual) ** 2
            noise += decay[t] * (new * residual) ** 2
            weight[t], residuals[t] = new * decay[t] if weight[t] > 0 else 0.0, new * residuals[t]
        squares = products = 1e-300
        for t in range(len(weight) - 1):
            product = residuals[t] * residuals[t + 1]
            squares += residuals[t] ** 2 if product == product else 0.0
            products += product if product == product else 0.0
        out[2][series] = max((noise / count + borrowed) / left, LEAST_SPREAD**2)
        moves[row], out[3][series] = sqrt(moved) / spread, min(max(products / squares, 0.0), 0.95)
    return moves


@kernel
def _jump(totals: Floats, at: int, window: int) -> float:
    """The mean of the window from `at` on, less that of the window before it, from running totals."""
    before, after = min(window, at), min(window, len(totals) - 1 - at)
    return float((totals[at + after] - totals[at]) / after - (totals[at] - totals[at - before]) / before)


@kernel
def _unseasonal(totals: Floats, at: int, window: int, year: float) -> float:
    """The part of a jump that the same date has in no other year."""
    least, compared = np.inf, 0
    here, reach = _jump(totals, at, window), min(window, len(totals) - 1 - at)
    for years in (-2, -1, 1, 2):
        then = at + round(years * year)
        if year > 1 and window // 2 <= then < len(totals) - reach:
            other = _jump(totals[: then + reach + 1], then, window)
            least, compared = here - other if abs(here - other) < abs(least) else least, compared + 1
    if not compared:  # it may be the season, seen once, unless it lasts
        return here if _jump(totals, at, max(4 * window, round(year / 2))) / here > 0.7 else 0.0
    # With one other year, a shift and its mirror image in that year look alike, but for the jump itself.
    return here if compared < 2 and abs(here) < abs(least) else least


@kernel
def _explained(own: Floats, at: int, window: int) -> bool:
    """Whether an influencer or an event starts or stops here."""
    for column in own:
        before, after = column[max(at - window, 0) : at], column[at : at + window]
        if abs(after.sum() / len(after) - before.sum() / len(before)) > 0.45:
            return True
    return False


@kernel
def find_shifts(z: Floats, own: Floats, window: int, year: float) -> Ints:
    """(series, SHIFTS): the first period of each new level, or 0. `z` is NaN where unknown.

    A shift is a jump between the windows on either side that is rare for the series, abrupt, and neither seasonal
    nor explained. It is found before any fit, because a trend and a season would between them smear it out.
    """
    shifts, periods, lag = np.zeros((len(z), SHIFTS), np.int64), z.shape[1], round(year)
    values, smooth, jumps, scratch = np.empty(periods), np.empty(periods), np.zeros(periods), np.empty(periods)
    all_totals, places = np.zeros(periods + 1), np.empty(periods + 1, np.int64)
    near, shortest = max(window // 4, 2), max(window // 2, 3)
    for series in range(len(z)):
        kept = np.uint64(0)
        for t in range(periods):
            values[kept], places[kept] = z[series, t], t
            kept += np.uint64(z[series, t] == z[series, t])
        count = int(np.int64(kept))
        if count < 2 * window:
            continue
        # From here on time counts from the series' first value, and a gap holds the level that came before it.
        first, length = places[0], places[count - 1] + 1 - places[0]
        places[count], totals = places[count - 1] + 1, all_totals[: length + 1]
        running_median(values, count, smooth)
        for i in range(count):
            for t in range(places[i] - first, places[i + 1] - first):
                totals[t + 1] = totals[t] + smooth[i]
        last = places[count - shortest] - first
        for t in range(shortest, last + 1):
            jumps[t] = _jump(totals, t, window)
        usual, repeats = spread_of(jumps[shortest:], last + 1 - shortest, True), last + 1 - shortest - lag
        if repeats > 2 * window and lag > 1:
            for t in range(repeats):
                scratch[t] = jumps[shortest + lag + t] - jumps[shortest + t]
            usual = min(usual, spread_of(scratch, repeats, True))
        limit, found = max(SHIFT_REACH * usual, LEAST_SHIFT), 0
        for t in range(shortest, last + 1):
            jumps[t] = _unseasonal(totals, t, window, year) if abs(jumps[t]) > limit / 2 else 0.0
        while found < SHIFTS:
            rough = shortest + int(np.argmax(np.abs(jumps[shortest : last + 1])))
            jump = jumps[rough]
            if abs(jump) <= limit:
                break
            # Windows blur the date, so it is settled where the values themselves change most over a few periods.
            at, sharpest, gap = rough, 0.0, 0
            for i in range(1, count - shortest + 1):
                if abs(places[i] - first - rough) <= shortest:
                    change = 0.0
                    for k in range(min(3, i)):
                        change += max(-1.5, min(1.5, (values[i + k] - values[i - 1 - k]) / jump)) / (1 + k)
                    if change > sharpest:
                        at, sharpest, gap = places[i] - first, change, places[i] - places[i - 1]
            # Over a long gap the season has had that much longer to move.
            abrupt = _unseasonal(totals, at, near, year) / jump > 0.6 and abs(jump) > limit * gap / window
            if abrupt and not _explained(own[series], first + at, window):
                shifts[series, found], found = first + at, found + 1
            for t in range(max(rough - window + 1, 0), min(rough + window, periods)):
                jumps[t] = 0 if jumps[t] / jump > 0 else jumps[t]
    return shifts

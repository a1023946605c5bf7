"""Stretches in which a curve leaves its own seasonal norm, and comes back."""

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel
from storecast.core.robust import median, spread_of

SIGMAS, LEAST_DEPTH = 5.0, 0.18  # what a stretch must reach, in logs
DEEP = 0.6  # a fall that no other year can be compared with must be this deep, and abrupt
LONGEST_YEARS = 0.75


@kernel
def _level(curve: Floats, year: float, scratch: Floats, out: Floats) -> None:
    """The median of two years, which a lockdown of many months does not move. A sample of them is enough."""
    half, every = max(int(year), 6), max(int(year / 10), 1)
    previous, stride = np.nan, max(half // 3, 1)
    for centre in range(0, len(curve) + stride, stride):
        count = 0
        for t in range(max(centre - half, 0), min(centre + half + 1, len(curve)), every):
            scratch[count] = curve[t]
            count += curve[t] == curve[t]
        here = median(scratch, count) if count else previous
        previous = previous if previous == previous else here
        for t in range(max(centre - stride, 0), min(centre, len(curve))):
            out[t] = here + (previous - here) * (centre - t) / stride
        previous = here


@kernel
def _departures(relative: Floats, year: float, scratch: Floats, out: Floats, compared: Ints) -> float:
    """What the same date of the other years does not explain. Returns its usual size."""
    differences, paired = np.empty(len(relative)), 0
    for t in range(len(relative)):
        count = 0
        for years in (-1, 1, -2, 2, -3, 3):
            then = t + round(years * year)
            if 0 <= then < len(relative):
                scratch[count] = relative[t] - relative[then]
                count += scratch[count] == scratch[count]
        compared[t] = count
        if count:
            differences[paired], paired = scratch[0], paired + 1
        # A median of three: with fewer other years, the curve's own level and 0 make up the number.
        if count < 2:
            scratch[count], count = relative[t] * (1 + count), count + 1
        if count == 2:
            scratch[2], count = 0.0, 3
        out[t] = median(scratch, count) if relative[t] == relative[t] else np.nan
    if paired >= max(year / 2, 6):
        return spread_of(differences, paired, True) * 0.7071  # of one year, not of the difference of two
    return spread_of(relative, len(relative), True)


@kernel
def _mean(values: Floats, start: int, stop: int) -> float:
    total = count = 0.0
    for t in range(max(start, 0), min(stop, len(values))):
        total, count = total + (values[t] if values[t] == values[t] else 0.0), count + (values[t] == values[t])
    return total / count if count else np.nan


@kernel
def _extent(departure: Floats, peak: int, high: float) -> tuple[int, int]:
    """The run around a period that departs far, up to where it has mostly come back."""
    sign, start, stop, deepest = np.sign(departure[peak]), peak, peak, 0.0
    while stop < len(departure) and not sign * departure[stop] < max(0.4 * high, 0.25 * deepest):
        deepest, stop = max(deepest, sign * departure[stop] if departure[stop] == departure[stop] else 0.0), stop + 1
    while start and sign * departure[start - 1] > max(0.4 * high, 0.25 * deepest):
        start -= 1
    while stop < len(departure) and departure[stop - 1] != departure[stop - 1]:
        stop -= 1
    return start, stop


@kernel
def find_stretches(curves: Floats, year: float, shortest: int, unseen_too: bool) -> Floats:
    """A row for each: its curve, its start, its stop, and its depth in logs. One that is not over stops at the end.

    `unseen_too` admits falls at dates that no other year has.
    """
    periods, found = curves.shape[1], []
    level, relative, departure, scratch = np.empty(periods), np.empty(periods), np.empty(periods), np.empty(64)
    unseasonal, compared, flank = np.empty(periods), np.empty(periods, np.int64), max(2 * shortest, 3)
    for row in range(len(curves)):
        _level(curves[row], year, scratch, level)
        beyond = 0
        for t in range(periods):
            relative[t] = curves[row, t] - level[t]
            beyond += abs(relative[t]) > LEAST_DEPTH / 2
        if beyond < shortest:
            continue
        high, stop = max(SIGMAS * _departures(relative, year, scratch, departure, compared), LEAST_DEPTH), 0
        for t in range(periods):
            unseasonal[t] = level[t] + departure[t]
        for peak in range(periods):
            if peak < stop or not abs(departure[peak]) > high:
                continue
            start, stop = _extent(departure, peak, high)
            depth, core, seen = _mean(departure, start, stop), 0, 0
            for t in range(start, stop):
                core, seen = core + (departure[t] * np.sign(depth) > high), seen + (compared[t] > 0)
            lasts = core >= shortest + (shortest > 1 and -DEEP < depth < 0) and stop - start <= LONGEST_YEARS * year
            # It must stand out from both sides, or it is a new level, or the end of an old one.
            within = _mean(unseasonal, start, stop)
            before = within - _mean(unseasonal, start - flank, start)
            after = within - _mean(unseasonal, stop, stop + flank) if stop < periods else before
            sound = (
                lasts and before / depth > 0.6 and after / depth > 0.6 and _mean(relative, start, stop) / depth > 0.25
            )
            if 2 * seen < stop - start:
                fall = _mean(relative, start, start + 2) - _mean(relative, start - 2, start)
                rise = _mean(relative, stop, stop + 2) - _mean(relative, stop - 2, stop) if stop < periods else -fall
                sound = sound and unseen_too and depth < -DEEP and fall < depth / 2 and rise > -depth / 2
            if sound:
                found.append((float(row), float(start), float(stop), depth))
    out = np.empty((len(found), 4))
    for i, stretch in enumerate(found):
        out[i] = stretch
    return out

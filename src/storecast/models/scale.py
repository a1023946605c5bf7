"""The scale on which each series is modelled: from logarithmic, where effects multiply, to linear, where they add.

    z = log(1 + κ(y/s - 1)) / κ

s is the series' recent size, so that a small effect is a share of that size whatever the curvature κ. At κ = 1 this
is log(y/s), and toward 0 it is y/s - 1.
"""

from math import log
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.compiled import kernel
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks
from storecast.models.unscaling import Scale

LINEAR = 1e-6
CURVATURES = (0.97, 0.8, 0.5, LINEAR)  # short of 1, so that a zero is not infinitely far away
LEANING = 2.5  # the log odds for the logarithm, since most effects on sales multiply
STRETCH = 8  # periods over which a level and a roughness are measured
GROSS = 30.0  # times the usual sale, past which a value is no part of the series' size
LUMPY = 0.5  # the share of zeros from which a series is intermittent
SIGNED = 0.1  # the share of negative values from which they are data


class Scaled(NamedTuple):
    scale: Scale
    z: Floats  # (series, periods), NaN where unknown
    zeros: Floats  # (series,): their share of the recent sales
    floor: Floats  # (series,): the least residual that can be an outlier, so that a rare large order is none


def scale_panel(panel: Panel, linear: bool) -> Scaled:
    z, facts = np.empty(panel.sales.shape), np.empty((5, len(panel)))
    recent = int(max(panel.calendar.periods_a_year, 24))

    def scale_block(rows: slice) -> None:
        block = z[rows]
        block[:] = panel.sales[rows]
        facts[:4, rows] = _choose(block, recent, linear)
        if not linear:
            curvature = facts[1, rows, None]
            np.log1p(block, out=block)
            block /= curvature
        facts[4, rows] = np.fmax.reduce(block, axis=1)

    map_blocks(scale_block, len(panel), max(130_000 // panel.periods, 1))
    size, curvature, zeros, whole, highest = facts
    lumpy = (zeros >= LUMPY) & (not linear)
    ceiling = highest + 2 / curvature
    floor = np.where(lumpy, GROSS / np.maximum(1 - zeros, 0.01), 0)
    return Scaled(Scale(size, curvature, ceiling, lumpy, whole > 0), z, zeros, floor)


@kernel
def _choose(sales: Floats, recent: int, linear: bool) -> Floats:
    """For each series: s, κ, its share of zeros, and whether it sells whole units.

    Overwrites the sales with κ(y/s - 1), or with y/s - 1 if all are to be `linear`.
    """
    out, values = np.zeros((4, len(sales))), np.empty(sales.shape[1])
    for series in range(len(sales)):
        count = np.uint64(0)
        for t in range(sales.shape[1]):
            values[count] = sales[series, t]
            count += np.uint64(sales[series, t] == sales[series, t])
        known = values[:count]
        lately = known[max(len(known) - recent, 0) :]
        size = _usual_size(lately)
        if size == 0:
            size, lately = _usual_size(known), known
        zeros = negatives = fractions = 0
        for t in range(len(lately)):
            zeros += lately[t] == 0
            negatives += lately[t] < 0
            fractions += lately[t] != np.floor(lately[t])
        signed, curvature = negatives >= SIGNED * len(lately), LINEAR
        if not linear and not signed and zeros < LUMPY * len(lately):
            curvature = _curvature(known, size)
            if zeros:  # the step from nothing to one unit must not look vast
                least = size
                for t in range(len(lately)):
                    least = min(least, lately[t] if lately[t] > 0 else size)
                curvature = min(curvature, 1 / (1 + least / size))
        out[0, series], out[1, series] = size, curvature
        out[2, series], out[3, series] = 0.0 if signed else zeros / len(lately), fractions == 0
        # On a curved scale, a stray negative value counts as none sold.
        factor, lowest = 1.0 if linear else curvature, -1.0 if curvature > LINEAR else -0.5 / LINEAR
        for t in range(sales.shape[1]):
            relative = sales[series, t] / size - 1
            sales[series, t] = factor * (lowest if relative < lowest else relative)
    return out


@kernel
def _usual_size(values: Floats) -> float:
    """The mean of |values|, without the few that dwarf the other sales."""
    limit = np.inf
    while True:
        total = largest = 0.0
        sold = kept = 0
        for t in range(len(values)):
            value = abs(values[t])
            value, within = (value, 1) if value < limit else (0.0, 0)
            total, largest = total + value, max(largest, value)
            sold, kept = sold + (value > 0), kept + within
        if sold < 3 or largest * (sold - 1) <= GROSS * (total - largest) or kept < len(values) - 5:
            return total / max(kept, 1)
        limit = largest


@kernel
def _curvature(values: Floats, size: float) -> float:
    """The κ under which the series is about as rough where it is low as where it is high.

    A stretch's roughness should go with its level as 1 - κ + κy/s. The best κ leaves the ratio the least scatter.
    """
    stretches = len(values) // STRETCH
    sums, squares, used = np.zeros(len(CURVATURES)), np.zeros(len(CURVATURES)), 0
    for stretch in range(0, stretches if stretches >= 3 else 0, stretches // 24 + 1):
        stop = len(values) - stretch * STRETCH
        level = rough = largest = leap = 0.0
        for t in range(stop - STRETCH + 1, stop):
            level, largest = level + abs(values[t]), max(largest, abs(values[t]))
            rough, leap = rough + abs(values[t] - values[t - 1]), max(leap, abs(values[t] - values[t - 1]))
        rough -= leap  # which may be a shift in level
        if rough <= 1e-9 * leap or largest > 0.8 * level:
            continue
        used += 1
        for i, curvature in enumerate(CURVATURES):
            ratio = log(rough / size / (1 - curvature + curvature * level / (STRETCH - 1) / size))
            sums[i], squares[i] = sums[i] + ratio, squares[i] + ratio**2
    best, best_score = CURVATURES[0], np.inf
    for i, curvature in enumerate(CURVATURES):
        scatter = max(squares[i] - sums[i] ** 2 / max(used, 1), 0.0) + 1e-6
        score = used / 2 * log(scatter) + LEANING * (1 - curvature)
        if score < best_score:
            best, best_score = curvature, score
    return best

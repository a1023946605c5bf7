"""The trends, as regressions on some of the same columns: 1, time, the influencers, the holidays and the bends."""

from math import log
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel
from storecast.core.linear import add_outer, aligned

LAST, INFLUENCERS, LEVEL, TIME_AND_INFLUENCERS, LINE, PIECEWISE = range(6)
KNOTS, MOST_BENDS, LAST_KNOT = 14, 4, 0.85
# The squared t-statistics from which a column is taken in. That of a bend also grows with the count of values.
SLOPE_NEEDS, INFLUENCER_NEEDS, HOLIDAY_NEEDS, BEND_NEEDS = 7.0, 7.0, 5.0, 6.0


class Design(NamedTuple):
    rows: Floats  # (values, columns and then the sales), padded
    gram: Floats  # of those, with the sales
    smoothness: Floats  # (columns,): each one's correlation with itself a period later
    effects: int


@kernel
def time_columns(first: int, last: int, out: Floats) -> None:
    """The first two rows, and the last. Time runs from -1 at the first sale to 0 at the last."""
    step = 1 / max(last - first, 1)
    for t in range(out.shape[1]):
        out[0, t], out[1, t] = 1, (t - last) * step
    for k in range(KNOTS):
        knot, row = -1 + LAST_KNOT * (k + 1) / KNOTS, len(out) - KNOTS + k
        for t in range(out.shape[1]):
            out[row, t] = max((t - last) * step - knot, 0.0)


@kernel
def columns_of(own: Floats, first: int, last: int) -> Floats:
    """(columns, periods + horizon)."""
    columns = np.empty((2 + len(own) + KNOTS, own.shape[1]))
    time_columns(first, last, columns)
    for j in range(len(own)):
        for t in range(own.shape[1]):
            columns[2 + j, t] = own[j, t]
    return columns


@kernel
def gram_of(rows: Floats) -> Floats:
    gram = aligned(rows.shape[1], rows.shape[1])
    add_outer(gram, rows, np.ones(len(rows)))
    for j in range(len(gram)):
        for k in range(j):
            gram[j, k] = gram[k, j]
    return gram


@kernel
def design_of(columns: Floats, y: Floats, effects: int, times: Ints) -> Design:
    size = len(columns)
    rows, smoothness, moves = aligned(len(y), size + 1), np.ones(size), np.zeros(size)
    for i in range(len(y)):
        for j in range(size):
            rows[i, j] = columns[j, np.uint64(times[i])]
        rows[i, size] = y[i]
    for i in range(len(y) - 1):
        for j in range(size):
            moves[j] += (rows[i + 1, j] - rows[i, j]) ** 2
    gram = gram_of(rows)
    for j in range(2, size - KNOTS):
        smoothness[j] = max(1 - moves[j] / (2 * (gram[j, j] - gram[0, j] ** 2 / len(y)) + 1e-12), 0.0)
    return Design(rows, gram, smoothness, effects)


@kernel
def residuals(design: Design, coefficients: Floats, out: Floats) -> None:
    size = len(coefficients)
    for i in range(len(out)):
        fit = 0.0
        for j in range(size):
            fit += coefficients[j] * design.rows[i, j]
        out[i] = design.rows[i, size] - fit


@kernel
def regress(design: Design, trend: int, echo: float, spent: float, out: Floats) -> tuple[float, float]:
    """Forward selection by Gauss and Jordan. `echo` is the residuals' autocorrelation, which makes columns less sure,
    and `spent` counts the numbers that were fitted to the cycles.

    `out` gets the coefficients and their standard deviations. Returns the count of all numbers that are now fitted,
    and the slope's squared t-statistic.
    """
    size, count = len(design.smoothness), len(design.rows) - spent
    system, moments, needs = design.gram[:size].copy(), design.gram[size].copy(), np.full(size, np.inf)
    squares, row = moments[size], np.empty(system.shape[1])
    for j in range(size):
        if j < 2:
            needs[j] = -1 if j == 0 or trend not in (INFLUENCERS, LEVEL) else np.inf
        elif j < 2 + design.effects:
            needs[j] = np.inf if trend in (LEVEL, LINE) else INFLUENCER_NEEDS
        elif j < size - KNOTS:
            needs[j] = HOLIDAY_NEEDS
        elif trend in (LAST, PIECEWISE):  # under the last value they only keep the wandering out of the rest
            needs[j] = BEND_NEEDS + log(len(design.rows)) if trend == PIECEWISE else 1.0
    inflation = (1 + echo * design.smoothness) / (1 - echo * design.smoothness)
    taken, used, bends = np.zeros(size, np.bool_), 0, 0
    while used < max(count / 3, 2.0):
        freedom, best, merit = max(count - used, 1.0), -1, 1.0
        for j in range(size):
            full = j >= size - KNOTS and bends >= MOST_BENDS and trend == PIECEWISE
            if taken[j] or full or needs[j] == np.inf or system[j, j] <= 1e-7 * design.gram[j, j] + 1e-12:
                continue
            if needs[j] < 0:
                best = j
                break
            gain = min(moments[j] ** 2 / system[j, j], 0.999999 * squares)
            worth = gain / max((squares - gain) / freedom, 1e-12) / inflation[j] / needs[j]
            if worth > merit * (1 + 1e-9):
                best, merit = j, worth
        if best < 0:
            break
        pivot = system[best, best]
        squares -= moments[best] ** 2 / pivot
        system[best, best], moments[best] = 1, moments[best] / pivot
        for k in range(len(row)):
            row[k] = system[best, k] / pivot
        for j in range(size):
            factor = system[j, best]
            if j != best and factor != 0:
                system[j, best], moments[j] = 0, moments[j] - factor * moments[best]
                for k in range(len(row)):
                    system[j, k] -= factor * row[k]
        for k in range(len(row)):
            system[best, k] = row[k]
        taken[best], used, bends = True, used + 1, bends + (best >= size - KNOTS)
    noise = max(squares, 1e-12 * count) / max(count - used, 1.0)
    for j in range(size):
        # Of a column that was left out, what its doubt would have been.
        variance = system[j, j] if taken[j] else 1 / system[j, j] if system[j, j] > 1e-9 else 0.0
        out[0, j], out[1, j] = moments[j] * taken[j], np.sqrt(max(noise * variance * inflation[j], 0.0))
    return spent + used, (out[0, 1] / (out[1, 1] + 1e-300)) ** 2

"""For each series and trend: the trend, the best cycles for what it leaves, and the fluctuation of the rest."""

from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel
from storecast.models.decomposition.autoregression import autoregress, carry_on, partials
from storecast.models.decomposition.candidates import LONGEST, Candidates
from storecast.models.decomposition.cycles import (
    Shortlist,
    combine,
    count_places,
    empty_shortlist,
    places_of,
    screen,
    take_out,
    without_cycles,
)
from storecast.models.decomposition.trends import (
    INFLUENCERS,
    KNOTS,
    LAST,
    LINE,
    PIECEWISE,
    SLOPE_NEEDS,
    TIME_AND_INFLUENCERS,
    Design,
    columns_of,
    design_of,
    regress,
    residuals,
)
from storecast.models.holdout import MOST_CYCLES

MOST_ECHO = 0.95
# By trend: the n(1 - ρ) under which the remainder may as well be a random walk. They are near Dickey and Fuller's.
WANDERING = np.array([0.0, 17.0, 17.0, 25.0, 25.0, 42.0])
DOUBTFUL_RANK = 20


class Found(NamedTuple):
    """Each is (series, trends tried, ...)."""

    coefficients: Floats  # (2, columns), with their standard deviations
    cycles: Ints  # (MOST_CYCLES,), among the candidates, or -1
    tables: Floats  # (MOST_CYCLES, places)
    weights: Floats  # (3,), of the autoregression
    orders: Ints
    noise: Floats
    used: Floats  # the count of numbers that were fitted
    ranks: Floats  # NaN for a trend that adds nothing to a simpler one
    forecasts: Floats  # (origins, steps)


def search(
    y: Floats, own: Floats, effects: int, candidates: Candidates, trends: Ints, stops: Ints, origins: Ints, steps: int
) -> Found:
    """Try these (series, trends) on the sales before `stops`, and forecast from each origin."""
    shape = trends.shape
    found = Found(
        np.zeros((*shape, 2, 2 + own.shape[1] + KNOTS)),
        np.full((*shape, MOST_CYCLES), -1, np.int16),
        np.zeros((*shape, MOST_CYCLES, candidates.sizes.max(initial=1))),
        np.zeros((*shape, 3)),
        np.zeros(shape, np.int8),
        np.zeros(shape),
        np.zeros(shape),
        np.full(shape, np.nan),
        np.zeros((*shape, origins.shape[1], steps)),
    )
    _search(y, own, effects, candidates, trends, stops, origins, found)
    return found


@kernel
def _fit_cycles(shortlist: Shortlist, chosen: Ints, left: Floats, tables: Floats) -> float:
    """Move the chosen cycles from `left` into `tables`, and return the autocorrelation of what remains."""
    means = np.empty(LONGEST)
    for _ in range(1 if chosen[1] < 0 else 2):  # two cycles are never quite apart
        for i in range(MOST_CYCLES):
            if chosen[i] >= 0:
                take_out(shortlist, chosen[i], left, left, means)
                for place in range(shortlist.sizes[chosen[i]]):
                    tables[i, place] += means[place]
    return _echo(left)


@kernel
def _echo(left: Floats) -> float:
    return min(max(partials(left, len(left), False)[1], 0.0), MOST_ECHO)


@kernel
def _spent(shortlist: Shortlist, chosen: Ints) -> float:
    spent = 0.0
    for at in chosen:
        spent += shortlist.freedom[at] if at >= 0 else 0.0
    return spent


@kernel
def _shortlist(design: Design, times: Ints, candidates: Candidates, chosen: Ints) -> tuple[Shortlist, Design, float]:
    """Screen, take out the best cycle, and screen again. Also returns the design without those, and the echo."""
    shortlist, shares, left = empty_shortlist(len(times)), count_places(candidates, times), np.empty(len(times))
    coefficients, bare, echo, used = np.empty((2, len(design.smoothness))), design, 0.0, 0.0
    chosen[:] = -1
    for i in range(MOST_CYCLES + 1):
        if i < 2:  # the trend hardly moves for the weaker cycles
            bare = without_cycles(design, shortlist, chosen)
            used = regress(
                bare, PIECEWISE if i else TIME_AND_INFLUENCERS, echo, _spent(shortlist, chosen), coefficients
            )[0]
            residuals(design, coefficients[0], left)
        echo = _fit_cycles(shortlist, chosen, left, np.zeros((MOST_CYCLES, LONGEST)))
        best = screen(candidates, shares, times, left, used, shortlist) if i < MOST_CYCLES else -1
        if best < 0 or np.any(chosen == best):
            break
        chosen[i], used = best, used + shortlist.freedom[best]
    return shortlist, bare if chosen[1] < 0 else without_cycles(design, shortlist, chosen), echo


@kernel
def _shrink(shortlist: Shortlist, chosen: Ints, noise: float, tables: Floats) -> None:
    """James and Stein: keep the share of each cycle that is not noise."""
    for i in range(MOST_CYCLES):
        if chosen[i] >= 0:
            strength = 1e-30
            for place in range(shortlist.sizes[chosen[i]]):
                share = shortlist.shares[chosen[i], place]
                strength += tables[i, place] ** 2 / share if share else 0.0
            for place in range(shortlist.sizes[chosen[i]]):
                tables[i, place] *= max(1 - noise * shortlist.freedom[chosen[i]] / strength, 0.5)


@kernel
def _rank(trend: int, coefficients: Floats, effects: int, slope: float, pull: float) -> float:
    influenced, bent = np.any(coefficients[2 : 2 + effects] != 0), np.any(coefficients[-KNOTS:] != 0)
    if (trend in (INFLUENCERS, TIME_AND_INFLUENCERS) and not influenced) or (trend == PIECEWISE and not bent):
        return np.nan
    if trend in (TIME_AND_INFLUENCERS, LINE) and slope < SLOPE_NEEDS:
        return np.nan
    return PIECEWISE + 1 if trend == LAST else trend + DOUBTFUL_RANK * (pull < WANDERING[trend])


@kernel
def _settled(columns: Floats, coefficients: Floats, candidates: Candidates, cycles: Ints, tables: Floats) -> Floats:
    """All but the fluctuation, over history and horizon."""
    total = np.zeros(columns.shape[1])
    for j in range(len(columns)):
        for t in range(len(total) if coefficients[j] else 0):
            total[t] += coefficients[j] * columns[j, t]
    for i in range(MOST_CYCLES):
        if cycles[i] >= 0:
            places = places_of(candidates, cycles[i], len(total))
            for t in range(len(total)):
                total[t] += tables[i, places[t]]
    return total


@kernel
def _search(
    sales: Floats,
    own: Floats,
    effects: int,
    candidates: Candidates,
    trends: Ints,
    stops: Ints,
    origins: Ints,
    out: Found,
) -> None:
    chosen, assumed = np.empty(MOST_CYCLES, np.int64), np.empty(MOST_CYCLES, np.int64)
    trial = trends.shape[1] > 1
    for series in range(len(sales)):
        times = np.flatnonzero(sales[series] == sales[series])
        values, count = sales[series][times], np.searchsorted(times, stops[series])
        columns, left = columns_of(own[series], times[0], times[count - 1]), np.empty(count)
        design = design_of(columns, values[:count], effects, times)
        shortlist, bare, echo = _shortlist(design, times[:count], candidates, assumed)
        for k, trend in enumerate(trends[series]):
            coefficients, tables, cycles = out.coefficients[series, k], out.tables[series, k], out.cycles[series, k]
            spent, own_echo = _spent(shortlist, assumed), echo
            used, slope = regress(bare, trend, echo, spent, coefficients)
            if trial and np.isnan(_rank(trend, coefficients[0], effects, 2 * slope, 0.0)):
                continue
            for _ in range(2 if trend == PIECEWISE and echo > 0.3 else 0):  # a line's echo came partly from the bends
                residuals(bare, coefficients[0], left)
                own_echo = _echo(left)
                used, slope = regress(bare, trend, own_echo, spent, coefficients)
            residuals(design, coefficients[0], left)
            combine(shortlist, left, trend == LAST, used - spent, chosen)
            used += _spent(shortlist, chosen) - spent
            if not trial and np.any(chosen != assumed):
                refit = without_cycles(design, shortlist, chosen)
                used, slope = regress(refit, trend, own_echo, _spent(shortlist, chosen), coefficients)
                residuals(design, coefficients[0], left)
            own_echo = _fit_cycles(shortlist, chosen, left, tables)
            _shrink(shortlist, chosen, (1 - own_echo) * np.sum(left**2) / max(count - used, 1.0), tables)
            for i in range(MOST_CYCLES):
                cycles[i] = shortlist.ids[chosen[i]] if chosen[i] >= 0 else -1
            if trend == LAST:
                coefficients[0, :2], coefficients[0, -KNOTS:] = 0, 0
            total = _settled(columns, coefficients[0], candidates, cycles, tables)
            rest, weights = values - total[times], out.weights[series, k]
            order, noise = autoregress(rest, count, trend == LAST, max(count - used - 2, 1.0), weights)
            out.orders[series, k], out.noise[series, k], out.used[series, k] = order, noise, used
            out.ranks[series, k] = _rank(trend, coefficients[0], effects, slope, count * (1 - weights.sum()))
            for i, origin in enumerate(origins[series]):
                known, ahead = max(np.searchsorted(times, origin), 1), out.forecasts[series, k, i]
                carry_on(rest, known, weights, origin - times[known - 1] - 1, ahead)
                for step in range(len(ahead)):
                    ahead[step] += total[min(origin + step, len(total) - 1)]

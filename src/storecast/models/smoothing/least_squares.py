"""Parameters and starting states by least squares: a first guess, a grid, then Levenberg and Marquardt."""

from math import log
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask
from storecast.core.compiled import kernel
from storecast.core.linear import add_outer, aligned, factorise
from storecast.models.smoothing.recursion import (
    ADDITIVE,
    BETA,
    GAMMA,
    LEVEL,
    MULTIPLICATIVE,
    NONE,
    PHI,
    SEASON,
    SLOPE,
    smooth,
)

_ALPHAS = (0.02, 0.06, 0.12, 0.2, 0.35, 0.55, 0.75, 0.95)
_TRENDS = ((0.0, 0.0), (0.0, 1.0), (0.04, 0.98), (0.2, 0.88))  # β and φ; with φ = 0 there is no slope
GRID = np.array([(a, b, g, phi) for g in (0.0, 0.2) for b, phi in _TRENDS for a in _ALPHAS]).T.copy()
LOWEST, HIGHEST = np.array([0.01, 0.0, 0.0, 0.8]), np.array([1.0, 0.5, 0.6, 1.0])
NUDGE = 1e-6  # for derivatives
SETTLED = 3e-4  # a fall in the squares, as a share of them, that is not worth another round
FEWEST_FOR_A_SLOPE = 8


class Forms(NamedTuple):
    """Which forms are tried, and how."""

    allowed: Mask  # (series, 3, 2): by season, and without or with a slope
    fixed: Floats  # (4,): α, β, γ and φ, or NaN where they are to be found
    slots: Ints  # (periods + horizon,): each period's place in the season
    period: int
    rounds: int


class Fits(NamedTuple):
    starts: Floats  # (series, 3, 2, SEASON + period): the state before the first known period
    scores: Floats  # (series, 3, 2): the log of the expected squared error; inf if the form was not tried


def fit_forms(y: Floats, forms: Forms) -> Fits:
    fits = Fits(np.zeros((len(y), 3, 2, SEASON + forms.period)), np.full((len(y), 3, 2), np.inf))
    _fit_forms(y, forms, fits)
    return fits


@kernel
def _local_mean(y: Floats, first: int, stop: int, width: int) -> Floats:
    """The mean of the known values in a window around each period. At either end the window stays whole."""
    sums, counts, out = np.zeros(stop + 1), np.zeros(stop + 1), np.zeros(len(y))
    for t in range(first, stop):
        known = y[t] == y[t]
        sums[t + 1], counts[t + 1] = sums[t] + (y[t] if known else 0.0), counts[t] + known
    for t in range(first, stop):
        for start in (t - width // 2, t - (width - 1) // 2):  # an even window has two middles
            low = max(min(start, stop - width), first)
            high = min(low + width, stop)
            out[t] += (sums[high] - sums[low]) / max(counts[high] - counts[low], 1.0) / 2
    return out


@kernel
def _first_guess(
    y: Floats, level: Floats, span: tuple[int, int], forms: Forms, season: int
) -> tuple[Floats, float, int]:
    """A state from the classical decomposition, the level if there were no slope, and how many places have sales."""
    state = np.zeros(SEASON + (forms.period if season else 1))
    sold, usual, counts = np.zeros(forms.period), np.zeros(forms.period), np.zeros(forms.period)
    for t in range(span[0], span[1] if season else 0):
        if y[t] == y[t]:
            place = forms.slots[t]
            sold[place], usual[place], counts[place] = sold[place] + y[t], usual[place] + level[t], counts[place] + 1
    places = 0
    for place in range(forms.period if season else 0):
        places += counts[place] > 0
        if season == ADDITIVE:
            state[SEASON + place] = (sold[place] - usual[place]) / max(counts[place], 1.0)
        else:
            state[SEASON + place] = sold[place] / usual[place] if counts[place] else 1.0
    # The level is that of the first few values, and the slope that of a line through all of them.
    n = st = sy = stt = sty = early = early_t = early_n = 0.0
    for t in range(span[0], span[1]):
        if y[t] == y[t]:
            s, time = state[SEASON + forms.slots[t] * (season != NONE)], t - span[0] + 1.0
            value = y[t] / s if season == MULTIPLICATIVE else y[t] - s
            n, st, sy, stt, sty = n + 1, st + time, sy + value, stt + time * time, sty + time * value
            if n <= 8:
                early, early_t, early_n = early + value, early_t + time, n
    state[SLOPE] = (n * sty - st * sy) / max(n * stt - st * st, 1e-9)
    state[LEVEL] = (early - state[SLOPE] * early_t) / early_n
    return state, early / early_n, places


@kernel
def _polish(y: Floats, span: tuple[int, int], forms: Forms, season: int, start: Floats) -> float:
    """Improve `start`, and return its squares. One run gives every derivative, since each lane nudges one unknown."""
    sloped, free = start[PHI] > 0, np.empty(len(start), np.int64)
    count = 0
    for j in range(len(start)):
        idle = (not sloped and j in (BETA, PHI, SLOPE)) or (season == NONE and (j == GAMMA or j >= SEASON))
        if not idle and (j >= LEVEL or forms.fixed[j] != forms.fixed[j]):
            free[count], count = j, count + 1
    state, errors = aligned(len(start), count + 1), aligned(span[1] + 1, count + 1)
    width = state.shape[1]
    gram, system, step = aligned(width, width), aligned(width, width), np.zeros(count)
    trial, best, caution = start.copy(), np.inf, 1e-3
    for round_ in range(forms.rounds + 1):
        for j in range(len(start)):
            state[j] = trial[j]
        for i in range(count):
            state[free[i], i] += NUDGE
        squares = smooth(y, forms.slots, span, season, state, errors)[count]
        if squares < best:
            gain, best, caution = best - squares, squares, max(caution / 4, 1e-4)
            for j in range(len(start)):
                start[j] = trial[j]
            if round_ == forms.rounds or gain < SETTLED * squares + 1e-14:
                break
            for t in range(span[0], span[1]):
                base = errors[t, count]
                for i in range(width):
                    errors[t, i] = (base - errors[t, i]) / NUDGE
                errors[t, count] = base
            gram[:] = 0
            add_outer(gram, errors, np.ones(span[1]))
        else:
            caution = max(10 * caution, 0.03)
        for i in range(count):
            for k in range(width):
                system[i, k] = gram[i, k]
            j, pull = free[i], gram[i, count]
            held = j < LEVEL and ((start[j] <= LOWEST[j] and pull < 0) or (start[j] >= HIGHEST[j] and pull > 0))
            system[i, i] += 1e12 if held else caution * gram[i, i] + 1e-6 * best + 1e-9
        factorise(system, 0, count)
        for i in range(count - 1, -1, -1):
            rest = system[i, count]
            for k in range(i + 1, count):
                rest -= system[i, k] * step[k]
            step[i], j = rest / system[i, i], free[i]
            trial[j] = start[j] + step[i] if j >= LEVEL else min(max(start[j] + step[i], LOWEST[j]), HIGHEST[j])
    return best


@kernel
def _fit_forms(sales: Floats, forms: Forms, fits: Fits) -> None:
    for series in range(len(sales)):
        y, first, stop, known, least = sales[series], -1, 0, 0, np.inf
        for t in range(len(y)):
            if y[t] == y[t]:
                first, stop, known, least = first if known else t, t + 1, known + 1, min(least, y[t])
        span, level = (first, stop), _local_mean(y, first, stop, forms.period)
        for season in range(3):
            wanted = forms.allowed[series, season]
            if not (wanted[0] or wanted[1]) or (season == MULTIPLICATIVE and least <= 0):
                continue
            guess, flat, places = _first_guess(y, level, span, forms, season)
            if season and (places < 2 or known < 1.3 * places + 3 or stop - first < 1.3 * forms.period):
                continue
            lanes = GRID.shape[1] // (1 if season else 2)
            grid = aligned(len(guess), lanes)
            for i in range(lanes):
                sloped = GRID[PHI, i] > 0
                for j in range(len(guess)):
                    given = j < LEVEL and forms.fixed[j] == forms.fixed[j] and (sloped or j != PHI)
                    grid[j, i] = guess[j] if j >= LEVEL else forms.fixed[j] if given else GRID[j, i]
                if not sloped:
                    grid[LEVEL, i], grid[SLOPE, i], grid[BETA, i] = flat, 0, 0
            squares = smooth(y, forms.slots, span, season, grid.copy(), np.empty((1, lanes)))
            for slope in range(2):
                best = -1
                for i in range(lanes if wanted[slope] and known >= slope * FEWEST_FOR_A_SLOPE else 0):
                    if (GRID[PHI, i] > 0) == slope and squares[i] < (
                        squares[best] * (1 - 1e-9) if best >= 0 else np.inf
                    ):
                        best = i
                if best < 0:
                    continue
                start = grid[:, best].copy()
                total = _polish(y, span, forms, season, start) if forms.rounds else squares[best]
                unknowns = 2 + 3 * slope + places
                for j in range(len(start)):
                    fits.starts[series, season, slope, j] = start[j]
                # Akaike's final prediction error.
                inflation = (known + unknowns) / max(known - unknowns, 0.5)
                fits.scores[series, season, slope] = log((total / known + 1e-12) * inflation)

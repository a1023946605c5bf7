"""The smoothing equations, for many settings side by side. With e = y - ŷ, and u = ℓ + φb:

    additive        ŷ = u + s    ℓ = u + αe      b = φb + βe      s = s + γe
    multiplicative  ŷ = u s      ℓ = u + αe/s    b = φb + βe/s    s = s + γe/u

A period that is unknown has e = 0. β is held as a share of α, and γ as a share of 1 - α, so each lies from 0 to 1.
"""

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel

# The rows of a state, which has a column for each setting. The seasonal ones come last.
ALPHA, BETA, GAMMA, PHI, LEVEL, SLOPE, SEASON = range(7)
NONE, ADDITIVE, MULTIPLICATIVE = range(3)
LEAST = 1e-3  # of the series' size: the least level or factor that is divided by


@kernel
def smooth(y: Floats, slots: Ints, span: tuple[int, int], season: int, state: Floats, errors: Floats) -> Floats:
    """Move the state on through these periods. Returns each setting's sum of squared errors.

    Those errors are left in the rows of `errors`, unless it has only one.
    """
    lanes = state.shape[1]
    alpha, phi, level, slope = state[ALPHA], state[PHI], state[LEVEL].copy(), state[SLOPE].copy()
    beta, gamma, squares = alpha * state[BETA], (1 - alpha) * state[GAMMA] * (season != NONE), np.zeros(lanes)
    for t in range(span[0], span[1]):
        value, seen = (y[t], 1.0) if y[t] == y[t] else (0.0, 0.0)
        place, row = np.uint64(SEASON + slots[t] * (season != NONE)), np.uint64(t * (len(errors) > 1))
        if season == MULTIPLICATIVE:
            for i in range(lanes):
                u, s = level[i] + phi[i] * slope[i], state[place, i]
                e, low_u, low_s = seen * (value - u * s), max(u, LEAST), max(s, LEAST)
                ratio = e / (low_u * low_s)
                level[i], slope[i] = u + alpha[i] * ratio * low_u, phi[i] * slope[i] + beta[i] * ratio * low_u
                state[place, i], errors[row, i] = s + gamma[i] * ratio * low_s, e
                squares[i] += e * e
        else:
            for i in range(lanes):
                u, s = level[i] + phi[i] * slope[i], state[place, i]
                e = seen * (value - u - s)
                level[i], slope[i] = u + alpha[i] * e, phi[i] * slope[i] + beta[i] * e
                state[place, i], errors[row, i] = s + gamma[i] * e, e
                squares[i] += e * e
    for i in range(lanes):
        state[LEVEL, i], state[SLOPE, i] = level[i], slope[i]
    return squares


@kernel
def look_ahead(state: Floats, slots: Ints, origin: int, season: int, trend: Floats, seasonal: Floats) -> None:
    """From the state of one setting: the trend, and what the season adds to it, in the periods from `origin` on."""
    level, slope = state[LEVEL, 0], state[SLOPE, 0]
    for step in range(len(trend)):
        slope *= state[PHI, 0]
        level += slope
        s = state[SEASON + slots[min(origin + step, len(slots) - 1)] * (season != NONE), 0]
        trend[step], seasonal[step] = level, level * (s - 1) if season == MULTIPLICATIVE else s


@kernel
def replay(y: Floats, slots: Ints, starts: Floats, firsts: Ints, seasons: Ints, origins: Ints, steps: int) -> Floats:
    """(2, series, origins, steps): trend and season as forecast from each of the rising origins."""
    out = np.zeros((2, len(y), origins.shape[1], steps))
    errors = np.empty((1, 1))
    for series in range(len(y)):
        state, at = starts[series].copy().reshape(-1, 1), firsts[series]
        for i in range(origins.shape[1]):
            if origins[series, i] > at:
                smooth(y[series], slots, (at, origins[series, i]), seasons[series], state, errors)
                at = origins[series, i]
            look_ahead(state, slots, origins[series, i], seasons[series], out[0, series, i], out[1, series, i])
    return out

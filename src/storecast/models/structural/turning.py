"""The sales since the last full fit, against where its filter expects them: outliers, shifts, and new change points.

A candidate's hinge passes through the same filter as the sales. Regressing one set of errors on the other is then the
likelihood of a bend, with the wandering level and the AR term allowed for. The bends have the model's Laplace prior.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask
from storecast.core.compiled import kernel
from storecast.core.linear import aligned
from storecast.models.structural.anchor import Anchor
from storecast.models.structural.fluctuation import AR, ECHO, LEVEL, ORIGIN, PHI, TALLY, TIME, TIME_AR, WANDER, C, P, R
from storecast.models.structural.inference import MOST_SWEEPS, ascend, condition
from storecast.models.structural.outliers import REACH, outlier_weight

KNOWN_NOISE = 50.0  # the values that the full fit's σ is worth
ASTRAY = 3  # outliers in a row, on one side, that are a shift


class Turns(NamedTuple):
    bends: Floats  # (series, candidates): the change in slope a period
    spread: Floats  # its standard deviation
    total_spread: Floats  # (series,): that of their sum
    shifted: Mask  # (series,)


def watch(u: Floats, anchor: Anchor, knots: Floats, span: int, new: Ints) -> Turns:
    """Draws the outliers of `u` in. The full fit has not seen those from `new` on. `span` scales the bends' prior."""
    bends, spread = np.zeros((2, len(u), len(knots)))
    turns = Turns(bends, spread, np.zeros(len(u)), np.zeros(len(u), bool))
    hinges = np.maximum(np.arange(u.shape[1])[:, None] - knots, 0) / span
    _watch(u, anchor.standing, anchor.lane, (anchor.noise, anchor.drift, anchor.floor), hinges, new, turns)
    return Turns(turns.bends / span, turns.spread / span, turns.total_spread / span, turns.shifted)


@kernel
def _watch(
    u: Floats, states: Floats, lanes: Ints, facts: tuple[Floats, Floats, Floats], hinges: Floats, new: Ints, out: Turns
) -> None:
    bends = hinges.shape[1]
    schur, inverse, unit = aligned(bends + 2, bends), aligned(bends, bends), aligned(bends + 1, bends)
    levels, ars, missed, precision = np.empty(bends), np.empty(bends), np.empty(bends), np.empty(bends)
    elbo = np.empty(MOST_SWEEPS)
    for k in range(bends):
        unit[k, k] = 1
    for series in range(len(u)):
        state, i, noise, drift = states[series], lanes[series], facts[0][series], facts[1][series]
        level = state[TALLY, ORIGIN] + np.float64(state[LEVEL, i]) + drift * state[TIME, i]
        ar, phi, run, count = state[AR, i] + drift * state[TIME_AR, i], PHI[i], 0, KNOWN_NOISE
        p, c, r = np.float64(state[P, i]), np.float64(state[C, i]), np.float64(state[R, i])
        schur[:], levels[:], ars[:], precision[:] = 0, 0, 0, 0.3
        for t in range(u.shape[1]):
            level, ar, p, c, r = level + drift, phi * ar, p + WANDER[i], phi * c, phi**2 * (r - ECHO[i]) + ECHO[i]
            for k in range(bends):
                ars[k] *= phi
            if u[series, t] != u[series, t]:
                continue
            f, error = p + 2 * c + r + 1, u[series, t] - level - ar
            weight = outlier_weight(error, max(REACH * sqrt(noise * f), facts[2][series]))
            run = 0 if weight == 1 else (max(run, 0) + 1 if error > 0 else min(run, 0) - 1)
            out.shifted[series] |= abs(run) >= ASTRAY and t >= new[series]
            u[series, t] -= (1 - weight) * error
            gain, echo = weight * (p + c) / f, weight * (c + r) / f
            for k in range(bends):
                missed[k] = hinges[t, k] - levels[k] - ars[k]
                levels[k], ars[k] = levels[k] + gain * missed[k], ars[k] + echo * missed[k]
            for k in range(bends):
                for j in range(bends):
                    schur[k, j] += weight / f * missed[k] * missed[j]
                schur[bends, k] += weight / f * missed[k] * error
            schur[bends + 1, 0], count = schur[bends + 1, 0] + weight / f * error**2, count + weight
            level, ar = level + gain * error, ar + echo * error
            p, c, r = p - gain * (p + c), c - gain * (c + r), r - echo * (c + r)
        schur[bends + 1, 0] += KNOWN_NOISE * noise
        noise = ascend(schur, count, precision, out.spread[series], elbo)[0]
        condition(schur, precision, inverse, unit, out.bends[series])
        total = 0.0
        for k in range(bends):
            out.spread[series, k] = sqrt(noise * inverse[k, k])
            for j in range(bends):
                total += noise * inverse[k, j]
        out.total_spread[series] = sqrt(total)

"""Where each series stands now: a Kalman filter over what the seasons and the influencers leave.

    uₜ = ℓₜ + dt + aₜ + εₜ,   ℓₜ = ℓₜ₋₁ + N(0, qσ²),   aₜ = φaₜ₋₁ + N(0, v(1 - φ²)σ²),   εₜ ~ N(0, σ²)

A grid of (q, φ, v) runs side by side, in vector lanes, and the forecasts are averaged by their likelihood. The drift
d comes from passing time itself through the same filter, and regressing one set of errors on the other.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel

_WANDERS = (0.0, 0.001, 0.005, 0.025, 0.1, 0.4, 1.5, 10.0)  # q
_ECHOES = ((0.0, 0.0), (0.5, 2.0), (0.85, 0.4), (0.8, 5.0))  # φ and v
WANDER, PHI, ECHO = np.array([(q, phi, v) for q in _WANDERS for phi, v in _ECHOES]).T.copy()
LOG_WANDER = np.log(WANDER + 3e-4)
LANES = len(WANDER)
TEMPER = 0.5  # the likelihood judges one step ahead, and is trusted less for a whole horizon
RECENT = 0.85  # the weight of recent errors in σ², beside that of all errors
DRIFT_DOUBT = 4.0  # a drift is half believed at this squared t-statistic

# The rows of the state. TIME and TIME_ECHO are the filter's errors on time; P, C and R make up the covariance of ℓ
# and a; EE, EX and XX sum products of the errors on u and on time; PRODUCT and LOG_PRODUCT hold the determinant.
LEVEL, AR, TIME, TIME_AR, P, C, R, EE, EX, XX, RECENT_EE, PRODUCT, LOG_PRODUCT, TALLY = range(14)
ORIGIN, COUNT, RECENT_COUNT = range(3)  # in the tally: the first value, the errors' count, and their recent weight
NO_STATE = np.zeros((0, TALLY + 1, LANES), np.float32)


class Standing(NamedTuple):
    mean: Floats  # (series, horizon), without the drift to come
    variance: Floats  # (series, horizon), likewise
    lasting: Floats  # (series, horizon): the part of the variance that is the level's
    drift: Floats  # (series,), a period
    drift_variance: Floats  # (series,)
    lane: Ints  # (series,): the likeliest
    noise: Floats  # (series,): its σ²
    errors: Floats  # (series, periods), one step ahead; NaN where unknown
    saved: Floats  # (series, 14, LANES): the state before the last periods, if that was asked for


def follow(
    u: Floats,
    horizon: int,
    memory: float,
    usual_drift: float,
    usual_wander: Floats,
    last: int = 0,
    resumed: Floats = NO_STATE,
) -> Standing:
    """`u` is NaN where unknown, and may go on from a `resumed` state. An error's weight in σ² halves in `memory`."""
    mean, variance, lasting = np.zeros((3, len(u), horizon))
    drift, drift_variance, noise = np.zeros((3, len(u)))
    lane, saved = np.zeros(len(u), np.int64), np.zeros((len(u) * bool(last), TALLY + 1, LANES), np.float32)
    standing = Standing(mean, variance, lasting, drift, drift_variance, lane, noise, np.full(u.shape, np.nan), saved)
    _follow(u, 0.5 ** (1 / memory), usual_drift**2, np.log(usual_wander), u.shape[1] - last, resumed, standing)
    return standing


@kernel
def _begin(state: Floats, value: float) -> None:
    """The state is in units of σ², and relative to the first value."""
    state[:] = 0
    for i in range(LANES):
        state[P, i], state[C, i], state[R, i], state[PRODUCT, i] = 1 + ECHO[i], -ECHO[i], ECHO[i], 1
    state[TALLY, ORIGIN] = value


@kernel
def _filter(u: Floats, start: int, stop: int, keep: float, state: Floats, errors: Floats) -> None:
    origin, count, recent_count = state[TALLY, ORIGIN], state[TALLY, COUNT], state[TALLY, RECENT_COUNT]
    for t in range(start, stop):
        value, seen, fade = (u[t] - origin, 1.0, keep) if u[t] == u[t] else (0.0, 0.0, 1.0)
        for i in range(LANES):
            phi = PHI[i]
            level, ar, time, time_ar = state[LEVEL, i], phi * state[AR, i], state[TIME, i] + 1, phi * state[TIME_AR, i]
            p, c, r = state[P, i] + WANDER[i], phi * state[C, i], phi**2 * (state[R, i] - ECHO[i]) + ECHO[i]
            f = p + 2 * c + r + 1
            precision, e, x = seen / f, value - level - ar, time + time_ar
            k, g = (p + c) * precision, (c + r) * precision
            state[LEVEL, i], state[AR, i] = level + k * e, ar + g * e
            state[TIME, i], state[TIME_AR, i] = time - k * x, time_ar - g * x
            state[P, i], state[C, i], state[R, i] = p - k * (p + c), c - k * (c + r), r - g * (c + r)
            state[EE, i] += e * e * precision
            state[EX, i] += e * x * precision
            state[XX, i] += x * x * precision
            state[RECENT_EE, i] = fade * state[RECENT_EE, i] + e * e * precision
            state[PRODUCT, i] *= 1 + seen * (f - 1)
            errors[t, i] = e
        count, recent_count = count + seen, fade * recent_count + seen
        if t % 128 == 127 or t == stop - 1:
            for i in range(LANES):
                state[LOG_PRODUCT, i], state[PRODUCT, i] = state[LOG_PRODUCT, i] + log(state[PRODUCT, i]), 1
    state[TALLY, COUNT], state[TALLY, RECENT_COUNT] = count, recent_count


@kernel
def _follow(
    u: Floats,
    keep: float,
    usual_drift_squared: float,
    usual_log_wander: Floats,
    split: int,
    resumed: Floats,
    out: Standing,
) -> None:
    errors, state = np.empty((u.shape[1], LANES)), np.empty((TALLY + 1, LANES))
    drift, doubt, noise, chance = np.empty(LANES), np.empty(LANES), np.empty(LANES), np.empty(LANES)
    for series in range(len(u)):
        start = 0
        if len(resumed) and resumed[series, P, 0]:  # which is 0 if it had not begun
            for row in range(len(state)):
                for i in range(LANES):
                    state[row, i] = resumed[series, row, i]
        else:
            while start < u.shape[1] - 1 and u[series, start] != u[series, start]:
                start += 1
            _begin(state, u[series, start])
            start += 1
        _filter(u[series], start, split, keep, state, errors)
        for row in range(len(state) if len(out.saved) and start <= split else 0):
            for i in range(LANES):
                out.saved[series, row, i] = state[row, i]
        _filter(u[series], max(start, split), u.shape[1], keep, state, errors)
        count, recent_count = max(state[TALLY, COUNT], 1.0), max(state[TALLY, RECENT_COUNT], 1.0)
        best = 0
        for i in range(LANES):
            raw = state[EX, i] / (state[XX, i] + 1e-12)
            explained = raw * state[EX, i]
            error = (max(state[EE, i] - explained, 0.0) / max(count - 1, 1.0) + 1e-18) / (state[XX, i] + 1e-12)
            prior = min(raw**2, usual_drift_squared) / DRIFT_DOUBT
            kept = prior / (prior + error)
            drift[i], doubt[i] = kept * raw, min(error * max(kept, 0.5), usual_drift_squared)
            squares = max(state[EE, i] - kept * (2 - kept) * explained, 0.0) + 1e-18
            recent = state[RECENT_EE, i] / (state[EE, i] + 1e-18) * count / recent_count
            noise[i] = squares / count * (RECENT * recent + 1 - RECENT)
            deviance = count * log(squares) + state[LOG_PRODUCT, i] - log(1 - kept + 1e-9)
            chance[i] = -TEMPER * deviance / 2 - (LOG_WANDER[i] - usual_log_wander[series]) ** 2 / 8
            best = i if chance[i] > chance[best] else best
        top, total = chance[best], 0.0
        for i in range(LANES):
            chance[i] = exp(chance[i] - top)
            total += chance[i]
        fade = np.ones(LANES)
        for h in range(out.mean.shape[1]):
            mean = lasting = passing = 0.0
            for i in range(LANES):
                fade[i] *= PHI[i] if fade[i] > 1e-9 else 0.0
                lag = state[TIME, i] + fade[i] * state[TIME_AR, i]
                mean += chance[i] * (state[LEVEL, i] + fade[i] * state[AR, i] + drift[i] * lag)
                lasting += chance[i] * noise[i] * (state[P, i] + (h + 1) * WANDER[i])
                echo = 2 * fade[i] * state[C, i] + fade[i] ** 2 * (state[R, i] - ECHO[i]) + ECHO[i]
                passing += chance[i] * noise[i] * (echo + 1)
            out.mean[series, h] = state[TALLY, ORIGIN] + mean / total
            out.lasting[series, h], out.variance[series, h] = lasting / total, (lasting + passing) / total
        for i in range(LANES):
            out.drift[series] += chance[i] * drift[i] / total
            out.drift_variance[series] += chance[i] * doubt[i] / total
        out.lane[series], out.noise[series] = best, noise[best]
        for t in range(start, u.shape[1]):
            out.errors[series, t] = errors[t, best] if u[series, t] == u[series, t] else np.nan

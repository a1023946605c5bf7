"""From a posterior to the horizon, on the model's scale."""

from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Mask, divide, known_mean
from storecast.core.distributions import standardised_shocks
from storecast.models.structural.anniversaries import anniversaries
from storecast.models.structural.fluctuation import follow
from storecast.models.structural.solution import Solution

FOLLOWED_PERIODS = 400
USUAL_GROWTH = 0.15  # a year
USUAL_WANDER, LUMPY_WANDER = 0.07, 0.003  # the level's variance a period, over the noise's
FEWEST_FOR_A_SLOPE = 8
TELLING_ORDERS = 6  # a slow mover's rise is half believed after this many
BEND_DOUBT = 40.0  # a new slope is half believed at this squared t-statistic
LASTING_SEASON = 0.7
BEND_SHARE = 0.25  # of the variance of bends to come; the filter's wandering level stands for the rest


class Projection(NamedTuple):
    """With the influencers that a plan can change all at 0."""

    centre: Floats  # (series, horizon)
    variance: Floats  # (series, horizon)
    trend: Floats  # (series, horizon)
    dated: Floats  # (series, horizon)
    persistence: Floats  # (series, horizon)
    shocks: Floats  # (series, SHOCKS)


def project(solution: Solution, damping: float, lumpy: Mask, invented: Mask | None) -> Projection:
    """`invented` cells have taught the season, but say nothing of where the series stands or how far it errs."""
    regression, batch, posterior = solution.regression, solution.batch, solution.posterior
    design, own = regression.design, regression.own
    periods, horizon, year = design.periods, posterior.variance.shape[1], regression.calendar.periods_a_year
    level, slope = posterior.mean[:, own], posterior.mean[:, own + 1] / periods
    effects = np.einsum("sj,sjh->sh", posterior.mean[:, batch.planned : own], batch.own[:, batch.planned :, periods:])
    for country in np.unique(batch.country):
        rows, ahead = batch.country == country, design.matrix[country, periods:, 2 : design.fixed]
        effects[rows] += np.einsum("sj,hj->sh", posterior.mean[rows, own + 2 : own + design.fixed], ahead)
    # Bends go on coming at the history's rate, each Laplace(0, σ/λ), and each adds its slope from its date on.
    bends = len(design.knots) / periods * 2 * posterior.noise / (posterior.rate * periods) ** 2

    if regression.plain:
        steps = np.arange(1, horizon + 1)
        lasting = posterior.variance + bends[:, None] * np.cumsum(steps**2.0)
        variance = lasting + posterior.noise[:, None]
        line, shocks = level[:, None] + slope[:, None] * steps, standardised_shocks(solution.residuals)
        return Projection(line + effects, variance, line, np.zeros_like(line), lasting / variance, shocks)

    unseasonal = posterior.trend + solution.residuals
    if invented is not None:
        unseasonal[invented] = np.nan
    followed = _last_known(unseasonal, max(FOLLOWED_PERIODS, 6 * regression.calendar.facts.season))
    wander = np.where(lumpy, LUMPY_WANDER, USUAL_WANDER)
    standing = follow(followed, horizon, max(year / 2, 12), USUAL_GROWTH / year, wander)
    steps = np.cumsum(damping ** (np.arange(1, horizon + 1) / year))
    # The trend's last slope replaces the long drift as far as it has lasted, and stands out from mere wandering.
    lately = _last_known(followed, max(periods // 4, FEWEST_FOR_A_SLOPE))
    recent = follow(lately, horizon, year, np.inf, wander)
    turn = np.clip(slope - standing.drift, *np.sort([np.zeros(len(slope)), recent.drift - standing.drift], axis=0))
    turn[(~np.isnan(lately)).sum(axis=1) < FEWEST_FOR_A_SLOPE] = 0
    belief = divide(turn**4, turn**4 + (BEND_DOUBT * recent.drift_variance) ** 2, 0)[:, None]
    course = standing.mean + belief * (recent.mean - standing.mean + turn[:, None] * steps)
    if lumpy.any():  # a rise that rests on one or two orders is mostly luck
        orders = (solution.series.z[lumpy, -followed.shape[1] :] > -0.999).sum(axis=1, keepdims=True)
        rise = (course[lumpy] - known_mean(unseasonal[lumpy], 0)[:, None]).clip(0)
        course[lumpy] -= rise / (1 + (orders / TELLING_ORDERS) ** 2)
    fit, noise = (posterior.trend, posterior.effects), np.where(lumpy, np.inf, solution.noise)
    dated, dated_variance = anniversaries(regression.calendar, solution.series.z, fit, noise, horizon)
    centre = course + standing.drift[:, None] * steps + effects + dated

    # Errors in the history are too small by the share of it that the coefficients have absorbed.
    bent = (
        1 - (posterior.bend_precision + batch.stiffness[:, None]) * posterior.bend_variance / posterior.noise[:, None]
    ).sum(axis=1)
    absorbed = np.clip((posterior.freedom - 2 - bent) / batch.weight.sum(axis=1), 0, 0.7)[:, None]
    trend = standing.drift_variance[:, None] * steps**2 + BEND_SHARE * bends[:, None] * np.cumsum(steps**2)
    variance = standing.variance / (1 - absorbed) + trend + posterior.variance + dated_variance
    # Errors in the season last for some periods, and so do those of the AR term; a walk stands in for both.
    echo = np.minimum(2.5 * solution.correlation / (1 - solution.correlation) / max(horizon, 8), 0.5)[:, None]
    lasting = (standing.lasting + echo * (standing.variance - standing.lasting)) / (1 - absorbed)
    persistence = (lasting + trend + LASTING_SEASON * posterior.variance) / variance
    line = level[:, None] + (standing.drift[:, None] + belief * turn[:, None]) * steps
    return Projection(centre, variance, line, dated, np.minimum(persistence, 1), standardised_shocks(standing.errors))


def _last_known(values: Floats, periods: int) -> Floats:
    """The last periods. A series whose sales lie mostly before them is moved up, since its few values could not say
    how far it wanders in so long a silence.
    """
    window = values[:, -periods:].copy()
    for row in np.flatnonzero(np.isnan(window[:, -max(window.shape[1] // 2, 1) :]).all(axis=1)):
        known = values[row][~np.isnan(values[row])][-max(window.shape[1] * 3 // 4, 1) :]
        stop = window.shape[1] - len(known) // 3
        window[row] = np.nan
        window[row, stop - len(known) : stop] = known
    return window

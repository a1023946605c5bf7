"""From a posterior to the horizon, on the model's scale."""

from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Mask, divide, einsum, known_mean
from storecast.core.calendar import Calendar
from storecast.core.distributions import standardised_shocks
from storecast.models.structural.anchor import Anchor, Footing, replayed
from storecast.models.structural.anniversaries import anniversaries
from storecast.models.structural.fluctuation import COUNT, NO_STATE, TALLY, Standing, follow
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


class Known(NamedTuple):
    """What the calendar and the events say of the horizon."""

    effects: Floats  # (series, horizon)
    variance: Floats  # (series, horizon): of those
    dated: Floats  # (series, 2, horizon), as `anniversaries` gives them


def project(
    solution: Solution, damping: float, lumpy: Mask, invented: Mask | None, spare: int
) -> tuple[Projection, Floats, Anchor | None]:
    """Also the shocks, and what `spare` periods of online updates will start from.

    `invented` cells have taught the season, but say nothing of where the series stands or how far it errs.
    """
    regression, batch, posterior = solution.regression, solution.batch, solution.posterior
    design, own, calendar = regression.design, regression.own, regression.calendar
    periods, horizon = design.periods, posterior.variance.shape[1]
    level, slope = posterior.mean[:, own].copy(), posterior.mean[:, own + 1] / periods
    effects = einsum("sj,sjh->sh", posterior.mean[:, batch.planned : own], batch.own[:, batch.planned :, periods:])
    for country in np.unique(batch.country):
        rows, ahead = batch.country == country, design.matrix[country, periods:, 2 : design.fixed]
        effects[rows] += einsum("sj,hj->sh", posterior.mean[rows, own + 2 : own + design.fixed], ahead)
    # Bends go on coming at the history's rate, each Laplace(0, σ/λ), and each adds its slope from its date on.
    bends = len(design.knots) / periods * 2 * posterior.noise / (posterior.rate * periods) ** 2

    if regression.plain:
        steps = np.arange(1, horizon + 1)
        lasting = posterior.variance + bends[:, None] * np.cumsum(steps**2.0)
        variance = lasting + posterior.noise[:, None]
        line, shocks = level[:, None] + slope[:, None] * steps, standardised_shocks(solution.residuals)
        return Projection(line + effects, variance, line, np.zeros_like(line), lasting / variance), shocks, None

    unseasonal = posterior.trend + solution.residuals
    if invented is not None:
        unseasonal[invented] = np.nan
    followed = _last_known(unseasonal, max(FOLLOWED_PERIODS, 6 * calendar.facts.season))
    lately = _last_known(followed, max(periods // 4, FEWEST_FOR_A_SLOPE))
    # Errors in the history are too small by the share of it that the coefficients have absorbed.
    held = (posterior.bend_precision + batch.stiffness[:, None]) * posterior.bend_variance / posterior.noise[:, None]
    absorbed = np.clip((posterior.freedom - 2 - (1 - held).sum(axis=1)) / batch.weight.sum(axis=1), 0, 0.7)
    usual, orders = np.zeros((2, len(level)))
    usual[lumpy] = known_mean(unseasonal[lumpy], 0)
    orders[lumpy] = (solution.series.z[lumpy, -followed.shape[1] :] > -0.999).sum(axis=1)
    young = (~np.isnan(lately)).sum(axis=1) < FEWEST_FOR_A_SLOPE
    footing = Footing(level, slope, bends, absorbed, solution.correlation, lumpy, usual, orders, young)
    fit, noise = (posterior.trend, posterior.effects), np.where(lumpy, np.inf, solution.noise)
    dated = anniversaries(calendar, solution.series.z, fit, noise, horizon + spare)
    replay = replayed(calendar) * bool(spare)
    standing, recent = standings(followed, lately, horizon, calendar, lumpy, replay)
    known = Known(effects, posterior.variance, dated[..., :horizon])
    projection, drift = extend(footing, standing, recent, known, damping, calendar)
    if not spare:
        return projection, standardised_shocks(standing.errors), None
    anchor = Anchor(
        periods,
        len(design.knots),
        (standing.saved[:, TALLY, COUNT] >= FEWEST_FOR_A_SLOPE) & ~young,
        np.asarray(np.isnan(unseasonal[:, -lately.shape[1] // 2 :]).all(axis=1)),
        footing,
        standing.saved,
        recent.saved,
        standing.lane,
        standing.noise,
        drift,
        standing.drift_variance,
        solution.series.floor,
        (posterior.noise[:, None] / posterior.information[:, : own + design.fixed]).astype(np.float32),
        dated.astype(np.float32),
    )
    return projection, standardised_shocks(standing.errors), anchor


def standings(
    followed: Floats,
    lately: Floats,
    horizon: int,
    calendar: Calendar,
    lumpy: Mask,
    last: int,
    anchor: Anchor | None = None,
) -> tuple[Standing, Standing]:
    """Over the long run, and over the last quarter of the history, with no prior on the drift."""
    year, wander = calendar.periods_a_year, np.where(lumpy, LUMPY_WANDER, USUAL_WANDER)
    states = (anchor.standing, anchor.recent) if anchor else (NO_STATE, NO_STATE)
    return (
        follow(followed, horizon, max(year / 2, 12), USUAL_GROWTH / year, wander, last, states[0]),
        follow(lately, horizon, year, np.inf, wander, last, states[1]),
    )


def extend(
    footing: Footing, standing: Standing, recent: Standing, known: Known, damping: float, calendar: Calendar
) -> tuple[Projection, Floats]:
    """Also the drift that it takes."""
    horizon, lumpy, absorbed = known.effects.shape[1], footing.lumpy, footing.absorbed[:, None]
    steps = np.cumsum(damping ** (np.arange(1, horizon + 1) / calendar.periods_a_year))
    # The trend's last slope replaces the long drift as far as it has lasted, and stands out from mere wandering.
    bounds = np.sort([np.zeros(len(lumpy)), recent.drift - standing.drift], axis=0)
    turn = np.clip(footing.slope - standing.drift, *bounds) * ~footing.young
    belief = divide(turn**4, turn**4 + (BEND_DOUBT * recent.drift_variance) ** 2, 0)
    course, drift = standing.mean + belief[:, None] * (recent.mean - standing.mean), standing.drift + belief * turn
    if lumpy.any():  # a rise that rests on one or two orders is mostly luck
        rise = (course + (belief * turn)[:, None] * steps - footing.usual[:, None])[lumpy].clip(0)
        course[lumpy] -= rise / (1 + (footing.orders[lumpy, None] / TELLING_ORDERS) ** 2)
    growth, (dated, dated_variance) = drift[:, None] * steps, known.dated.swapaxes(0, 1)

    trend = standing.drift_variance[:, None] * steps**2 + BEND_SHARE * footing.bends[:, None] * np.cumsum(steps**2)
    variance = standing.variance / (1 - absorbed) + trend + known.variance + dated_variance
    # Errors in the season last for some periods, and so do those of the AR term; a walk stands in for both.
    echo = np.minimum(2.5 * footing.correlation / (1 - footing.correlation) / max(horizon, 8), 0.5)[:, None]
    lasting = (standing.lasting + echo * (standing.variance - standing.lasting)) / (1 - absorbed)
    persistence = np.minimum((lasting + trend + LASTING_SEASON * known.variance) / variance, 1)
    line = footing.level[:, None] + growth
    return Projection(
        course + growth + known.effects + dated, variance, line, dated.astype(np.float64), persistence
    ), drift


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

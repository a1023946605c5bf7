"""The structural model's terms over history and horizon, turned into sales."""

import re
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from storecast.core.account import FLUCTUATION, HOLIDAYS, TREND, Account, Gain, shared_out
from storecast.core.arrays import Floats, divide, einsum, known_mean
from storecast.core.panel import Panel
from storecast.core.workings import Workings
from storecast.models.structural.fluctuation import follow
from storecast.models.structural.matching import matched_columns
from storecast.models.structural.projection import LUMPY_WANDER, USUAL_WANDER
from storecast.models.unscaling import WIDEST

if TYPE_CHECKING:
    from storecast.models.structural.learnt import LearntStructural


def account(learnt: "LearntStructural", panel: Panel) -> Account:
    periods, scale, prediction = learnt.periods, learnt.scale, learnt.predict(panel)
    size, curvature, length = scale.size[:, None], scale.curvature[:, None], periods + learnt.centre.shape[1]
    columns = learnt.effects.columns(panel, slice(None), 0, length)
    trend, terms = _trend(learnt), _seasons(learnt, panel)
    for name in sorted(
        terms.keys() - {HOLIDAYS}
    ):  # so that a cycle averages 0 in sales, and the trend is the average level
        turn = terms[name][:, max(periods - panel.calendar.year_lag, 0) : periods]
        excess = np.log1p(np.expm1(curvature * turn).mean(axis=1, keepdims=True)) / curvature
        trend, terms[name] = trend + excess, terms[name] - excess
    terms |= learnt.effects.terms(learnt.coefficients, columns)
    fit = trend + sum(terms.values(), np.zeros_like(trend))
    fluctuation = np.zeros_like(trend)
    fluctuation[:, periods:] = prediction.centre - fit[:, periods:]
    if not learnt.plain:
        z = scale.applied(panel.sales)
        left, year = z - fit[:, :periods], panel.calendar.periods_a_year
        wander = np.where(scale.lumpy, LUMPY_WANDER, USUAL_WANDER)
        errors = follow(left, 1, year, 0.0, wander).errors
        fluctuation[:, :periods] = np.nan_to_num(left - errors)
    # The mean lies above the centre on a curved scale, and the trend takes that up.
    spread = np.minimum(np.pad(prediction.spread, ((0, 0), (periods, 0)), "edge"), WIDEST / curvature)
    rise = size * np.expm1(curvature * np.minimum(trend, scale.ceiling[:, None]) + (curvature * spread) ** 2 / 2)
    parts = {TREND: size + rise / curvature} | shared_out(size + rise, terms | {FLUCTUATION: fluctuation}, curvature)
    alone = {name: shared_out(size + rise, {name: term}, curvature)[name] for name, term in terms.items()}
    gains = _gains(learnt, columns, np.where(np.isnan(panel.sales), np.nan, fit[:, :periods]))
    return Account(parts, alone, gains, workings=[partial(_workings, learnt, row) for row in range(len(panel))])


def _workings(learnt: "LearntStructural", row: int) -> Workings:
    used, own = ~np.isnan(learnt.knots[row]), len(learnt.effects.kinds) + learnt.shifts.shape[1]
    order, coefficients = np.argsort(learnt.knots[row, used]), learnt.coefficients[row]
    squares: dict[tuple[str, int], float] = {}
    for name, value in zip(learnt.names[learnt.country[row]][own:], coefficients[own:].tolist(), strict=True):
        if wave := re.fullmatch(r"(year|month|week|day) (?:cos|sin) (\d+)", name):
            squares[wave[1], int(wave[2])] = value**2 + squares.get((wave[1], int(wave[2])), 0)
    shifted = learnt.shifts[row] > 0
    knots, bends, spread = (each[row, used][order] for each in (learnt.knots, learnt.bends, learnt.bend_spread))
    return Workings(
        learnt.periods,
        float(coefficients[own]),
        float(coefficients[own + 1] / learnt.periods),
        knots,
        bends,
        spread,
        dict(
            zip(
                learnt.shifts[row, shifted].tolist(),
                (-coefficients[len(learnt.effects.kinds) : own][shifted]).tolist(),
                strict=True,
            )
        ),
        {wave: square**0.5 for wave, square in squares.items()},
        learnt.elbo[row, ~np.isnan(learnt.elbo[row])],
        float(learnt.scale.size[row]),
        float(learnt.scale.curvature[row]),
    )


def _trend(learnt: "LearntStructural") -> Floats:
    periods, effects = learnt.periods, len(learnt.effects.kinds)
    time, own = np.arange(periods), effects + learnt.shifts.shape[1]
    level, slope = learnt.coefficients[:, own, None], learnt.coefficients[:, own + 1, None]
    past = level + slope * (time - (periods - 1)) / periods
    for knot, bend in zip(np.nan_to_num(learnt.knots.T), learnt.bends.T, strict=True):
        past += bend[:, None] * np.maximum(knot[:, None] - time, 0)
    past += einsum("sj,sjt->st", learnt.coefficients[:, effects:own], time < learnt.shifts[..., None])
    return np.hstack([past, learnt.trend])


def _seasons(learnt: "LearntStructural", panel: Panel) -> dict[str, Floats]:
    length, terms = learnt.periods + learnt.centre.shape[1], dict[str, Floats]()
    for rows, columns, places in matched_columns(learnt, panel, 0, learnt.centre.shape[1]):
        for block in sorted({column.block for column in columns}):
            within = [i for i, column in enumerate(columns) if column.block == block]
            term = terms.setdefault(block.name.lower(), np.zeros((len(panel), length)))
            term[rows] = learnt.coefficients[rows][:, places[within]] @ np.array([columns[i].values for i in within])
    if learnt.dated.any():
        terms.setdefault("year", np.zeros((len(panel), length)))[:, learnt.periods :] += learnt.dated
    return terms


def _gains(learnt: "LearntStructural", columns: Floats, fit: Floats) -> tuple[Gain, ...]:
    """A flag's gain is on what its own dates would have sold without it."""
    curvature, gains = learnt.scale.curvature, []
    for j, effect in enumerate(learnt.effects.kinds):
        past, coefficient = columns[:, j, : learnt.periods], learnt.coefficients[:, j]
        base = known_mean(np.where(past != 0, fit - coefficient[:, None] * past, np.nan))
        grown = np.exp(curvature * base)
        slope = np.nan_to_num(divide(grown, np.maximum(1 + np.expm1(curvature * base) / curvature, 0.02)))
        share, doubt = slope * coefficient, slope * np.sqrt(learnt.effect_variance[:, j])
        if effect.flag:
            share = slope * np.expm1(curvature * coefficient) / curvature
            doubt *= np.exp(curvature * coefficient)
        gains.append(learnt.effects.gain_of(j, share, doubt))
    return tuple(gains)

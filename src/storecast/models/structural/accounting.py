"""The structural model's terms over history and horizon, turned into sales."""

from typing import TYPE_CHECKING

import numpy as np

from storecast.core.account import FLUCTUATION, HOLIDAYS, TREND, Account, Gain, shared_out
from storecast.core.arrays import Floats, divide, known_mean
from storecast.core.panel import Panel
from storecast.models.structural.design import Block, build_design
from storecast.models.structural.fluctuation import follow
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
        z = np.log1p(np.maximum(curvature * (panel.sales / size - 1), -np.maximum(curvature, 0.5))) / curvature
        left, year = z - fit[:, :periods], panel.calendar.periods_a_year
        wander = np.where(scale.lumpy, LUMPY_WANDER, USUAL_WANDER)
        errors = follow(left, 1, year, 0.0, wander).errors
        fluctuation[:, :periods] = np.nan_to_num(left - errors)
    # The mean lies above the centre on a curved scale, and the trend takes that up.
    spread = np.minimum(np.pad(prediction.spread, ((0, 0), (periods, 0)), "edge"), WIDEST / curvature)
    rise = size * np.expm1(curvature * np.minimum(trend, scale.ceiling[:, None]) + (curvature * spread) ** 2 / 2)
    parts = {TREND: size + rise / curvature} | shared_out(size + rise, terms | {FLUCTUATION: fluctuation}, curvature)
    alone = {name: shared_out(size + rise, {name: term}, curvature)[name] for name, term in terms.items()}
    return Account(parts, alone, _gains(learnt, columns, np.where(np.isnan(panel.sales), np.nan, fit[:, :periods])))


def _trend(learnt: "LearntStructural") -> Floats:
    periods, effects = learnt.periods, len(learnt.effects.kinds)
    time, own = np.arange(periods), effects + learnt.shifts.shape[1]
    level, slope = learnt.coefficients[:, own, None], learnt.coefficients[:, own + 1, None]
    past = level + slope * (time - (periods - 1)) / periods
    past += learnt.bends @ np.maximum(np.array(learnt.knots)[:, None] - time, 0)
    past += np.einsum("sj,sjt->st", learnt.coefficients[:, effects:own], time < learnt.shifts[..., None])
    return np.hstack([past, learnt.trend])


def _seasons(learnt: "LearntStructural", panel: Panel) -> dict[str, Floats]:
    """The design is built anew for these series, so its columns are matched by name."""
    design = build_design(panel, learnt.centre.shape[1], 0, learnt.harmonics, learnt.plain)
    blocks = [Block(block) for block in np.unique(design.block) if block != Block.LINE]
    terms: dict[str, Floats] = {block.name.lower(): np.zeros((len(panel), design.matrix.shape[1])) for block in blocks}
    own = len(learnt.effects.kinds) + learnt.shifts.shape[1]
    for country, names in enumerate(design.names):
        rows = np.flatnonzero(design.country_of == country)
        fitted = learnt.names[learnt.country[rows[0]]]
        coefficients = learnt.coefficients[rows][:, [fitted.index(name, own) if name else 0 for name in names]]
        for block in blocks:
            within = np.flatnonzero(design.block == block)
            terms[block.name.lower()][rows] = coefficients[:, within] @ design.matrix[country][:, within].T
    if learnt.dated.any():
        terms.setdefault("year", np.zeros((len(panel), design.matrix.shape[1])))[:, learnt.periods :] += learnt.dated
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

"""Training on a sample of past forecasts, so that the cost levels off as a chain grows."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from storecast.core.arrays import Floats, divide
from storecast.core.distributions import SHOCKS, Dependence, standardised_shocks
from storecast.core.threads import one_blas_thread
from storecast.core.trees import lightgbm
from storecast.models.baseline.circumstances import circumstances_past
from storecast.models.baseline.factors import Factors
from storecast.models.baseline.fitting import Baseline, History
from storecast.models.boosted.corrector import MOST_LOG, Corrector, rounded
from storecast.models.boosted.features import AHEAD, NOISE, states, with_days
from storecast.models.boosted.learnt import LEAST_NOISE, LearntBoosted

if TYPE_CHECKING:
    from storecast.models.boosted.model import Boosted

SAMPLE_CELLS = 600_000
REPEATS = 6  # the most rows for each value
FEWEST_SALES = 3  # before an origin
YEARS_REMEMBERED = 10
RIDGE, ROUNDS = 0.03, 3
# Trees earn their place by many dates, since series share their luck, and by many values.
MOST_TREES, TELLING_DATES, TELLING_VALUES, FEWEST_TREES = 350, 400, 30_000, 15
FLATTERY = 6e-4  # the share by which each tree makes the errors in training look too small
TO_DEVIATION = 1.2  # from a mean absolute error, for tails that are a little heavy


class Examples(NamedTuple):
    rows: Floats  # (examples, features)
    ratios: Floats  # of the sales to the base
    weights: Floats
    far: Floats  # the error in a ratio from which it is weighed down


def trained(
    model: "Boosted", baseline: Baseline, corrector: Corrector | None
) -> Callable[[History, Factors], LearntBoosted]:
    """The fit of a block. `corrector` is an earlier fit's, and is kept if it has the same features and reach."""
    panel, horizon = baseline.panel, baseline.factors.frame.horizon
    if corrector is None or corrector.horizon < horizon or corrector.features != _examples(baseline, 1).rows.shape[1]:
        with one_blas_thread():
            corrector = _train(model, baseline)
    kept, persistence = corrector, 1 - 0.85 * (corrector.errors[0] / corrector.errors[:horizon]).clip(0, 1) ** 2

    def last_states(history: History, factors: Factors) -> LearntBoosted:
        exposure = history.exposure
        level, state = states(history.y, exposure, history.lift, history.columns, panel.calendar, -1)
        errors = divide(history.y[:, 1:][:, -SHOCKS:], (exposure[:, 1:] * level[:, :-1])[:, -SHOCKS:]) - 1
        dependence = Dependence(standardised_shocks(errors), np.tile(persistence.astype(np.float32), (len(level), 1)))
        return LearntBoosted(
            factors, kept, level[:, -1].copy(), state[..., -1].T.copy(), bool(panel.opening), dependence
        )

    return last_states


def _examples(baseline: Baseline, most: int) -> Examples:
    """Large series and recent dates are drawn more often. Nothing that is known of the horizon is used."""
    panel, frame, rng = baseline.panel, baseline.factors.frame, np.random.default_rng(0)
    chosen = np.sort(rng.permutation(len(panel))[: max(min(SAMPLE_CELLS, 100 * most) // panel.periods, 1)])
    history, periods = baseline.history(chosen), panel.periods
    exposure, known = history.exposure, ~np.isnan(history.y)
    level, state = states(history.y, exposure, history.lift, history.columns, panel.calendar)
    cells = with_days(circumstances_past(baseline, history, chosen), panel.calendar, 0)

    series, period = np.nonzero(known)
    age = (periods - period) / max(YEARS_REMEMBERED * panel.calendar.periods_a_year, 30)
    chances = np.cumsum(0.5**age * np.sqrt(frame.scale.size[chosen][series] * level[series, period]))
    count = min(most, len(series) * min(frame.horizon, REPEATS))
    drawn = np.searchsorted(chances, (np.arange(count) + 0.5) / count * chances[-1])
    steps = rng.integers(1, frame.horizon + 1, count)
    series, period, origin = series[drawn], period[drawn], period[drawn] - steps
    usable = (origin >= 0) & ((history.y > 0).cumsum(axis=1)[series, origin.clip(0)] >= FEWEST_SALES)
    series, period, origin, steps = (each[usable] for each in (series, period, origin, steps))
    rows = np.vstack([steps, state[:, series, origin], cells[:, series, period]], dtype=np.float32).T
    ratios = history.y[series, period] / (exposure[series, period] * level[series, origin])
    rarity = (divide(known.sum(axis=1), (history.y > 0).sum(axis=1), 1) ** 2)[series]  # a rare order is no outlier
    noise = rows[:, NOISE].astype(np.float64) + 0.02
    reach = 9 * noise * rarity * (1 + steps / frame.horizon)
    # A base that was low by luck is drawn as often as any other, which the level at the period itself would undo.
    weights = np.sqrt(level[series, origin] / level[series, period] * exposure[series, period])
    return Examples(
        np.ascontiguousarray(rows), ratios.clip(1 - reach, 1 + reach), weights, noise * (1 + 3 * noise) * rarity
    )


def _train(model: "Boosted", baseline: Baseline) -> Corrector:
    rows, ratios, weights, far = _examples(baseline, model.rows)
    panel, horizon = baseline.panel, baseline.factors.frame.horizon
    noise, width = rows[:, NOISE].astype(np.float64) + 0.02, rows.shape[1]
    usual, linear = float(np.median(noise)) if len(rows) else 1.0, width - (panel.calendar.step in ("hour", "day"))
    corrector = Corrector(horizon, width, linear, usual, np.zeros(3 * (linear - NOISE)), "", np.ones(horizon))
    terms, fit = corrector.terms(rows), np.ones(len(rows))
    known = ~np.isnan(panel.sales)
    dates, values = known.any(axis=0).sum(), known.sum()
    # Quasi-Poisson regression, by Newton's steps, with errors that are far out weighed down.
    for _ in range(ROUNDS if len(rows) else 0):
        errors = ratios / fit - 1
        robust = weights * fit / (noise + usual) / np.sqrt(1 + (errors / far / 3) ** 2)
        weighted = terms.T * robust
        gram = weighted @ terms
        ridge = np.diag((RIDGE + 10 * horizon**0.5 / values) * (robust @ errors**2 + 0.1 * np.diag(gram)) + 1e-12)
        corrector.coefficients[:] += np.linalg.solve(gram + ridge, weighted @ errors - ridge @ corrector.coefficients)
        fit = np.exp((terms @ corrector.coefficients).clip(-MOST_LOG, MOST_LOG))
    earned = round(MOST_TREES * dates / (dates + TELLING_DATES) * values / (values + TELLING_VALUES))
    trees = earned * (earned >= FEWEST_TREES) if model.trees is None else model.trees
    if trees and ratios.any():
        weights = weights * fit / np.sqrt(1 + ((ratios / fit - 1) / far / 2) ** 2)
        corrector = replace(corrector, trees=_grow(model, trees, Examples(rows, ratios / fit, weights, far)))
    some = slice(None, None, len(rows) // 10_000 + 1)
    misses = np.abs(ratios[some] / corrector.factors(rows[some]) - 1) / (rows[some, NOISE] + LEAST_NOISE)
    flattered = 1 + min(FLATTERY * trees, 0.3)
    return replace(corrector, errors=flattered * _by_step(np.minimum(misses, 8), rows[some, AHEAD], horizon))


def _grow(model: "Boosted", trees: int, examples: Examples) -> str:
    settings = {
        "objective": "poisson",
        "poisson_max_delta_step": 0.1,
        "learning_rate": model.learning_rate,
        "num_leaves": model.leaves,
        "min_data_in_leaf": 100,
        "feature_fraction": 0.6,
        "extra_trees": True,
        "lambda_l2": 10,
        "max_bin": 63,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,  # for so few rows more gain little, and lose much on a busy machine
        "verbosity": -1,
    }
    ratios, weights = (rounded(each) for each in (examples.ratios, examples.weights / examples.weights.mean()))
    data = lightgbm().Dataset(rounded(examples.rows), ratios, weight=weights, params=settings)
    return str(lightgbm().train(settings, data, trees).model_to_string())


def _by_step(misses: Floats, steps: Floats, horizon: int) -> Floats:
    """A standard deviation for each step, as a line in the root of the step, drawn toward a slowly widening one."""
    roots, every = np.sqrt(steps.astype(np.float64)) - 1, np.sqrt(np.arange(1, horizon + 1)) - 1
    design, prior, pull = np.column_stack([np.ones_like(roots), roots]), np.array([1, 0.15]), 30
    start, rise = np.linalg.solve(design.T @ design + pull * np.eye(2), design.T @ misses + pull * prior)
    errors: Floats = TO_DEVIATION * (max(start, 0.3) + max(rise, 0) * every)
    return errors

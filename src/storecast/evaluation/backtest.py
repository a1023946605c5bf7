"""Running models over folds, and scoring what they said."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.forecast import Forecast
from storecast.core.labels import Labels
from storecast.core.progress import collect
from storecast.core.protocols import Model
from storecast.core.quantiles import DECILES
from storecast.evaluation.folds import Fold
from storecast.evaluation.metrics import METRICS, naive_errors, score
from storecast.hierarchy.levels import reconciled, rolled_up
from storecast.hierarchy.rollup import Rollup
from storecast.hierarchy.settings import Totalling

AHEAD = "ahead"


@dataclass(frozen=True, eq=False)
class Trial:
    """One model at one cutoff."""

    model: str
    cutoff: np.datetime64
    periods: int  # of history
    rows: Ints  # of its series, in the whole panel
    series: Forecast  # of those
    forecast: Forecast  # with any totals
    actual: Floats  # (series, horizon), NaN where not scored
    seconds: float
    groups: Labels
    scores: dict[str, Floats]  # each (groups, steps ahead or 1)


def run_trials(
    folds: Sequence[Callable[[], Fold]], models: dict[str, Model], by: Sequence[str], totalling: Totalling
) -> list[Trial]:
    """Each fold is made when its turn comes."""
    made = (trial for make in folds for trial in _trials(make(), models, by, totalling))
    trials = collect(made, len(folds) * len(models), "Backtesting")
    return sorted(trials, key=lambda trial: list(models).index(trial.model))


def _trials(split: Fold, models: dict[str, Model], by: Sequence[str], totalling: Totalling) -> Iterator[Trial]:
    history, horizon = split.history, split.actual.shape[1]
    rollup = Rollup.of(history, horizon, totalling)
    actual, naive = split.actual, naive_errors(history)
    if totalling.totals or totalling.per:
        actual = rollup.sales(actual)
        naive = naive_errors(replace(history, sales=rollup.sales(history.sales, by_period=False)))
        naive = naive if rollup.periods is None else np.full_like(naive, np.nan)
    groups, group_of = rollup.labels.grouped([name for name in by if name != AHEAD])
    spans = [slice(step, step + 1) for step in range(actual.shape[1])] if AHEAD in by else [slice(None)]
    for name, model in models.items():
        start = time.perf_counter()
        forecast = reconciled(model.fit(history, horizon).forecast(), history, model, totalling)
        # A bare Forecast, which holds on to nothing of the fit.
        series = Forecast(*(getattr(forecast, field.name) for field in fields(Forecast)))
        forecast = rolled_up(series, history, totalling, scored=~np.isnan(split.actual))
        mean, deciles = forecast.mean, forecast.quantiles(DECILES)
        seconds = time.perf_counter() - start
        scored = [score(actual[:, span], mean[:, span], deciles[:, span], naive, group_of) for span in spans]
        scores = {metric: np.column_stack([each[metric] for each in scored]) for metric in METRICS}
        yield Trial(name, split.cutoff, history.periods, split.rows, series, forecast, actual, seconds, groups, scores)

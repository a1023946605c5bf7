"""Running models over folds, and scoring what they said."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.forecast import Forecast
from storecast.core.labels import Labels
from storecast.core.progress import collect
from storecast.core.protocols import Model
from storecast.core.quantiles import DECILES
from storecast.evaluation.folds import Fold
from storecast.evaluation.metrics import METRICS, Tally, naive_errors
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


class Truth(NamedTuple):
    """What a forecast is scored against, with a row for each of its series and totals."""

    actual: Floats  # NaN where not scored
    history: Floats  # for MASE's yardstick, which sums over time do not have
    season: int

    @classmethod
    def of(cls, split: Fold, totalling: Totalling) -> "Truth":
        actual, sales, season = split.actual, split.history.sales, split.history.calendar.facts.season
        if not totalling.totals and not totalling.per:
            return cls(actual, sales, season)
        rollup = Rollup.of(split.history, actual.shape[1], totalling)
        history = (
            rollup.sales(sales, by_period=False) if rollup.periods is None else np.full((len(rollup.labels), 1), np.nan)
        )
        return cls(rollup.sales(actual), history, season)


def tallied(forecast: Forecast, deciles: Floats, truth: Truth, by: Sequence[str]) -> tuple[Labels, list[Tally]]:
    """The groups, and their tally over all dates, or one for each step ahead."""
    groups, group_of = forecast.labels.grouped([name for name in by if name != AHEAD])
    actual, mean, naive = truth.actual, forecast.mean, naive_errors(truth.history, truth.season)
    spans = [slice(step, step + 1) for step in range(actual.shape[1])] if AHEAD in by else [slice(None)]
    return groups, [Tally.of(actual[:, at], mean[:, at], deciles[:, at], naive).pooled(group_of) for at in spans]


def _trials(split: Fold, models: dict[str, Model], by: Sequence[str], totalling: Totalling) -> Iterator[Trial]:
    history, horizon, truth = split.history, split.actual.shape[1], Truth.of(split, totalling)
    Rollup.of(history, horizon, totalling).labels.grouped([name for name in by if name != AHEAD])  # before any fit
    for name, model in models.items():
        start = time.perf_counter()
        forecast = reconciled(model.fit(history, horizon).forecast(), history, model, totalling)
        # A bare Forecast, which holds on to nothing of the fit.
        series = Forecast(*(getattr(forecast, field.name) for field in fields(Forecast)))
        forecast = rolled_up(series, history, totalling, scored=~np.isnan(split.actual))
        deciles, seconds = forecast.quantiles(DECILES), time.perf_counter() - start
        groups, tallies = tallied(forecast, deciles, truth, by)
        scored, actual = [tally.metrics() for tally in tallies], truth.actual
        scores = {metric: np.column_stack([each[metric] for each in scored]) for metric in METRICS}
        yield Trial(name, split.cutoff, history.periods, split.rows, series, forecast, actual, seconds, groups, scores)

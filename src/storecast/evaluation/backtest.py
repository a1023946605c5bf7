"""Running models over folds, and scoring what they said."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.forecast import Forecast
from storecast.core.labels import Labels
from storecast.core.panel import Panel
from storecast.core.progress import collect
from storecast.core.protocols import Model
from storecast.core.quantiles import DECILES
from storecast.evaluation.folds import Fold, fold
from storecast.evaluation.metrics import METRICS, naive_errors, score

AHEAD = "ahead"


@dataclass(frozen=True, eq=False)
class Trial:
    """One model at one cutoff."""

    model: str
    cutoff: np.datetime64
    forecast: Forecast
    actual: Floats  # (series, horizon), NaN where not scored
    seconds: float
    groups: Labels
    scores: dict[str, Floats]  # each (groups, steps ahead or 1)


def run_trials(
    panel: Panel, models: dict[str, Model], horizon: int, lengths: Sequence[int], by: Sequence[str]
) -> list[Trial]:
    columns = [panel.labels[name].name for name in by if name != AHEAD]
    made = (
        trial for length in lengths for trial in _trials(fold(panel, length, horizon), models, columns, AHEAD in by)
    )
    trials = collect(made, len(lengths) * len(models), "Backtesting")
    return sorted(trials, key=lambda trial: list(models).index(trial.model))


def _trials(split: Fold, models: dict[str, Model], columns: Sequence[str], by_step: bool) -> Iterator[Trial]:
    naive, steps = naive_errors(split.history), split.actual.shape[1]
    groups, group_of = split.history.labels.grouped(columns)
    spans = [slice(step, step + 1) for step in range(steps)] if by_step else [slice(None)]
    for name, model in models.items():
        start = time.perf_counter()
        forecast = model.fit(split.history, steps).forecast()
        mean, deciles = forecast.mean, forecast.quantiles(DECILES)
        seconds = time.perf_counter() - start
        scored = [score(split.actual[:, span], mean[:, span], deciles[:, span], naive, group_of) for span in spans]
        scores = {metric: np.column_stack([each[metric] for each in scored]) for metric in METRICS}
        yield Trial(name, split.cutoff, forecast, split.actual, seconds, groups, scores)

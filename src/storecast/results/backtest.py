"""A backtest as users hold it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from storecast.core.arrays import Floats
from storecast.core.forecast import Forecast
from storecast.core.labels import Labels
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.evaluation.backtest import AHEAD, Trial
from storecast.evaluation.metrics import METRICS
from storecast.results.forecast import forecast_blocks
from storecast.results.tabular import Tabular, date_column, frame_of, label_column


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Tabular):
    """Every forecast that a backtest made, beside what was sold."""

    trials: tuple[Trial, ...]
    levels: tuple[float, ...]

    def blocks(self) -> Iterator[pl.DataFrame]:
        named = ((replace(trial.forecast, model=trial.model), trial.actual, trial.cutoff) for trial in self.trials)
        yield in_order([prediction_table(*each, self.levels) for each in named])


@dataclass(frozen=True, eq=False, repr=False)
class BacktestResult(Tabular):
    """A row of metrics for each model, cutoff and group."""

    panel: Panel
    trials: tuple[Trial, ...]
    by: tuple[str, ...]
    predictions: Predictions
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        return f"<Backtest, averaged over its cutoffs>\n{self.summary()}"

    def plot(self, **labels: Any) -> Any:
        """A Plotly figure of the sales and the past forecasts, for the series with these labels together."""
        from storecast.report.backtest import plot_backtest

        return plot_backtest(self.panel, self.trials, self.panel.labels.matching(labels))

    def report(self, path: str | Path) -> None:
        """Write a web page that needs no network."""
        from storecast.report.backtest import backtest_report
        from storecast.report.document import write_report

        write_report(backtest_report(self.panel, self.trials, self.notes), Path(path))

    def blocks(self) -> Iterator[pl.DataFrame]:
        for trial in self.trials:
            yield score_table(trial.model, trial.cutoff, trial.groups, trial.scores, trial.seconds, self.by)

    def summary(self) -> pl.DataFrame:
        """Each metric's mean over the cutoffs."""
        return mean_over_cutoffs(self.to_polars())


def mean_over_cutoffs(scores: pl.DataFrame) -> pl.DataFrame:
    table = scores.drop("cutoff")
    return table.group_by(table.columns[: table.columns.index(METRICS[0])], maintain_order=True).mean()


def prediction_table(
    forecast: Forecast, actual: Floats, cutoff: np.datetime64, levels: tuple[float, ...]
) -> pl.DataFrame:
    more = [
        date_column("cutoff", np.full(actual.size, cutoff)),
        pl.Series(AHEAD, np.tile(np.arange(1, actual.shape[1] + 1), len(actual))),
        pl.Series("actual", actual.ravel(), nan_to_null=True),
    ]
    return frame_of(list(pl.concat(forecast_blocks(forecast, levels))), more)


def in_order(predictions: list[pl.DataFrame]) -> pl.DataFrame:
    columns = predictions[0].columns
    return pl.concat(predictions).sort(columns[: columns.index("date") + 1], maintain_order=True)


def score_table(
    model: str, cutoff: np.datetime64, groups: Labels, scores: dict[str, Floats], seconds: float, by: tuple[str, ...]
) -> pl.DataFrame:
    count, steps = scores["wape"].shape
    labels = [label_column(key, steps) for key in groups.keys]
    if AHEAD in by:
        labels.insert(by.index(AHEAD), pl.Series(AHEAD, np.tile(np.arange(1, steps + 1), count)))
    own = [
        pl.Series("model", [model] * count * steps),
        date_column("cutoff", np.full(count * steps, cutoff)),
        *(pl.Series(name, scores[name].ravel(), nan_to_null=True) for name in METRICS),
        pl.Series("seconds", np.full(count * steps, seconds)),
    ]
    return frame_of(labels, own).select("model", "cutoff", pl.exclude("model", "cutoff"))

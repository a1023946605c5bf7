"""A backtest as users hold it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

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
        frames = []
        for trial in self.trials:
            forecast, horizon = replace(trial.forecast, model=trial.model), trial.actual.shape[1]
            more = [
                date_column("cutoff", np.full(trial.actual.size, trial.cutoff)),
                pl.Series(AHEAD, np.tile(np.arange(1, horizon + 1), len(trial.actual))),
                pl.Series("actual", trial.actual.ravel(), nan_to_null=True),
            ]
            frames.append(frame_of(list(pl.concat(forecast_blocks(forecast, self.levels))), more))
        keys = frames[0].columns[: len(self.trials[0].forecast.labels.keys)]
        yield pl.concat(frames).sort(*keys, "date", maintain_order=True)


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
            groups, steps = trial.scores["wape"].shape
            by = [label_column(key, steps) for key in trial.groups.keys]
            if AHEAD in self.by:
                by.insert(self.by.index(AHEAD), pl.Series(AHEAD, np.tile(np.arange(1, steps + 1), groups)))
            own = [
                pl.Series("model", [trial.model] * groups * steps),
                date_column("cutoff", np.full(groups * steps, trial.cutoff)),
                *(pl.Series(name, trial.scores[name].ravel(), nan_to_null=True) for name in METRICS),
                pl.Series("seconds", np.full(groups * steps, trial.seconds)),
            ]
            frame = frame_of(by, own)
            yield frame.select("model", "cutoff", pl.exclude("model", "cutoff"))

    def summary(self) -> pl.DataFrame:
        """Each metric's mean over the cutoffs."""
        table = self.to_polars().drop("cutoff")
        return table.group_by(table.columns[: 1 + len(self.by)], maintain_order=True).mean()

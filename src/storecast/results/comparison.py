"""A comparison of forecasts as users hold it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from storecast.core.errors import InputError
from storecast.core.notes import Note
from storecast.evaluation.comparison import SCORES, Comparison
from storecast.results.tabular import Tabular, frame_of, label_column


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonResult(Tabular):
    """A row of scores for each forecast and group."""

    comparison: Comparison
    by: tuple[str, ...]
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        return f"<Comparison>\n{self.to_polars()}"

    def plot(self, **labels: Any) -> Any:
        """A Plotly figure of the sales and the forecasts, for the series with these labels together."""
        from storecast.report.comparison import plot_comparison

        rows = np.intersect1d(self.comparison.rows, self.comparison.panel.labels.matching(labels))
        if not len(rows):
            raise InputError("none of these series has every forecast.", "Name others.")
        return plot_comparison(self.comparison, rows)

    def report(self, path: str | Path) -> None:
        """Write a web page that needs no network."""
        from storecast.report.comparison import comparison_report
        from storecast.report.document import write_report

        write_report(comparison_report(self.comparison, self.by, self.notes), Path(path))

    def blocks(self) -> Iterator[pl.DataFrame]:
        rows = self.comparison.rows
        groups, group_of = self.comparison.panel.labels.take(rows).grouped(self.by)
        scores = self.comparison.scores(rows, group_of)
        for number, name in enumerate(self.comparison.names):
            own = [pl.Series(score, scores[score][number], nan_to_null=True) for score in SCORES]
            frame = frame_of([*map(label_column, groups.keys)], [pl.Series("forecast", [name] * len(groups)), *own])
            yield frame.select("forecast", pl.exclude("forecast")).cast({"series": pl.Int64})

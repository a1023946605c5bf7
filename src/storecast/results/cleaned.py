"""A repaired history as users hold it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from storecast.cleaning.record import Disruption, Reason
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.threads import blocks
from storecast.results.tabular import BLOCK_ROWS, Tabular, date_column, frame_of, label_column

REASONS = [None if reason == Reason.NONE else reason.name.lower() for reason in Reason]


@dataclass(frozen=True, eq=False, repr=False)
class Detected(Tabular):
    """The disruptions that were found and are over, in the form that --disruptions takes."""

    panel: Panel
    disruptions: list[Disruption]

    def blocks(self) -> Iterator[pl.DataFrame]:
        over = sorted(
            (each for each in self.disruptions if each.stop < self.panel.periods), key=lambda each: each.start
        )
        edges, hourly = self.panel.calendar.edges(0, self.panel.periods), self.panel.calendar.step == "hour"
        starts, stops = edges[[each.start for each in over]], edges[[each.stop for each in over]]
        labels = [
            pl.Series(
                label.name,
                [label.values[label.codes[d.rows[0]]] if label.name in d.names else None for d in over],
                pl.String,
            )
            for label in self.panel.labels.columns
            if any(label.name in each.names for each in over)
        ]
        dates = (starts, stops - 1) if hourly else (starts.astype("M8[D]"), (stops - 1).astype("M8[D]"))
        change = pl.Series("change", np.expm1([each.depth for each in over]).round(2))
        yield frame_of(labels, [*map(date_column, ("start", "end"), dates), change])


@dataclass(frozen=True, eq=False, repr=False)
class CleanResult(Tabular):
    """A row for each series and date, with the reason for each change."""

    original: Panel
    panel: Panel  # the repaired one
    detected: Detected
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        return "\n".join(self.summary())

    def summary(self) -> list[str]:
        assert self.panel.repairs is not None
        lines = [f"{len(self.panel):,} series over {self.panel.span}"]
        for reason in list(Reason)[1:]:
            cells = (self.panel.repairs == reason).sum(axis=1)
            found = f"{cells.sum():,} values in {np.count_nonzero(cells):,} series" if cells.any() else "none"
            lines.append(f"{REASONS[reason]}: {found}")
        return lines

    def plot(self, **labels: Any) -> Any:
        """A Plotly figure of the sales and their repairs, for the series with these labels together."""
        from storecast.report.cleaning import plot_repairs

        return plot_repairs(self.original, self.panel, self.panel.labels.matching(labels))

    def report(self, path: str | Path) -> None:
        """Write a web page that needs no network."""
        from storecast.report.cleaning import cleaning_report
        from storecast.report.document import write_report

        write_report(cleaning_report(self.original, self.panel, self.detected.disruptions, self.notes), Path(path))

    def blocks(self) -> Iterator[pl.DataFrame]:
        panel, dates = self.panel, self.panel.calendar.dates(0, self.panel.periods)
        assert panel.repairs is not None
        for block in blocks(len(panel), max(BLOCK_ROWS // panel.periods, 1)):
            value, original = (
                np.where(panel.closed[block], 0, each.sales[block]).ravel() for each in (panel, self.original)
            )
            own = [
                date_column("date", np.tile(dates, block.stop - block.start)),
                pl.Series("value", value, nan_to_null=True),
                pl.Series("original", original, nan_to_null=True),
                pl.Series("reason", REASONS, pl.String).gather(panel.repairs[block].ravel()),
            ]
            yield frame_of([label_column(key.take(block), panel.periods) for key in panel.labels.keys], own)

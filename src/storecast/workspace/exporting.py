"""An issued forecast as users hold it, with the overrides laid over it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from storecast.core.arrays import Floats
from storecast.core.calendar import written
from storecast.core.forecast import Forecast
from storecast.core.labels import Labels
from storecast.core.notes import Note, counted
from storecast.core.panel import Panel
from storecast.hierarchy.rollup import Rollup
from storecast.results.forecast import forecast_blocks, forecast_sheets
from storecast.results.tabular import Tabular, frame_of
from storecast.workspace.issued import Fixed, Shape, read_checks, read_values
from storecast.workspace.layout import Layout
from storecast.workspace.overrides import moved, overridden, standing
from storecast.workspace.store import Store


@dataclass(frozen=True, eq=False, repr=False)
class Export(Tabular):
    forecast: Forecast
    model_forecast: Floats  # (series, dates)
    levels: tuple[float, ...]
    run: int
    issued_at: datetime | None  # None for a run that is held
    notes: tuple[Note, ...] = ()

    def __repr__(self) -> str:
        dates = self.forecast.dates
        span = f"{counted(len(dates), 'date')}, {written(dates[0])} to {written(dates[-1])}"
        return f"<Forecast of run {self.run}: {len(self.forecast.labels):,} series, {span}>"

    def blocks(self) -> Iterator[pl.DataFrame]:
        done, flat, keys = 0, self.model_forecast.ravel(), len(self.forecast.labels.keys)
        for block in forecast_blocks(self.forecast, self.levels):
            more = block.select(
                model_forecast=flat[done : (done := done + len(block))],
                run=pl.lit(self.run, pl.Int64),
                issued_at=pl.lit(self.issued_at, pl.Datetime("us")),
            )
            yield frame_of(list(block[:, :keys]), [*block[:, keys:], *more])

    def sheets(self, table: pl.DataFrame) -> dict[str, pl.DataFrame]:
        return forecast_sheets(table)


def issued_values(store: Store, run: Any, layout: Layout) -> tuple[Labels, Floats]:
    shape, labels = Shape(**run.shape), read_checks(store, run, layout)[0]
    dates = shape.calendar.dates(0, shape.horizon)
    return labels, next(read_values(store.forecasts, [run.id], labels, dates, shape.levels, layout))[1]


def export(store: Store, run: Any, issued_at: datetime | None) -> Export:
    layout, shape = store.known_layout(), Shape(**run.shape)
    (labels, model), dates = issued_values(store, run, layout), shape.calendar.dates(0, shape.horizon)
    values = overridden(model, standing(store, shape.calendar), labels, dates)
    if shape.totals or shape.per:
        nothing = np.broadcast_to(np.nan, (len(labels), shape.periods))
        past = Panel(shape.calendar.starting_at(-shape.periods), labels, nothing, np.isnan(nothing[:, :1]))
        rollup = Rollup.of(past, shape.horizon, shape.totalling)
        sums = next(read_values(store.totals, [run.id], rollup.labels, rollup.dates, shape.levels, layout))[1]
        if not shape.per:
            sums[: len(labels)] = model
        changed = moved(sums, sums[..., 0] + rollup.sales(values[..., 0] - model[..., 0]))
        if not shape.per:
            changed[: len(labels)] = values
        labels, dates, model, values = rollup.labels, rollup.dates, sums, changed
    forecast = Forecast(run.model, labels, dates, Fixed(values, shape.levels))
    return Export(forecast, model[..., 0], shape.quantiles, run.id, issued_at)

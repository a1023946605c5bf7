"""A forecast as users hold it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from storecast.core.forecast import Forecast
from storecast.core.notes import counted
from storecast.core.quantiles import QUANTILES, quantile_name
from storecast.core.threads import blocks
from storecast.explanation.explanation import Explanation
from storecast.explanation.origin import Origin
from storecast.hierarchy.levels import reconciled, rolled_up
from storecast.hierarchy.settings import Totalling
from storecast.results.explained import ExplanationResult
from storecast.results.tabular import BLOCK_ROWS, Tabular, date_column, frame_of, label_column


@dataclass(frozen=True, eq=False, repr=False)
class ForecastResult(Forecast, Tabular):
    levels: tuple[float, ...] = QUANTILES  # the quantiles that its table shows
    origin: Origin = field(kw_only=True)

    @classmethod
    def of(cls, forecast: Forecast, levels: tuple[float, ...], origin: Origin) -> Self:
        parts = forecast.model, forecast.labels, forecast.dates, forecast.distribution, forecast.notes
        return cls(*parts, levels, origin=origin)

    def __repr__(self) -> str:
        span = f"{counted(len(self.dates), 'date')}, {self.dates[0]} to {self.dates[-1]}"
        return f"<Forecast by {self.model}: {len(self.labels):,} series, {span}>"

    def totalled(self, totalling: Totalling) -> Self:
        """With the totals and the longer periods that are asked for."""
        origin = self.origin
        series = reconciled(origin.forecast, origin.panel, origin.model, totalling)
        return self.of(rolled_up(series, origin.panel, totalling), self.levels, replace(origin, forecast=series))

    def explain(self, series: Mapping[str, Any] | None = None) -> ExplanationResult:
        """The components of every series, or of those with these labels: `{"store": "007"}`."""
        return ExplanationResult(Explanation(self.origin, self.origin.panel.labels.matching(series or {})), self.notes)

    def plot(self, **labels: Any) -> Any:
        """A Plotly figure of the sales and the forecast, for the series with these labels together."""
        from storecast.report.forecast import plot_forecast

        return plot_forecast(self.origin, self.origin.panel.labels.matching(labels))

    def report(self, path: str | Path) -> None:
        """Write a web page that needs no network."""
        from storecast.report.document import write_report
        from storecast.report.forecast import forecast_report

        write_report(
            forecast_report(self.origin, np.arange(len(self.origin.panel)), self.notes, "Forecast"), Path(path)
        )

    def blocks(self) -> Iterator[pl.DataFrame]:
        return forecast_blocks(self, self.levels)

    def sheets(self, table: pl.DataFrame) -> dict[str, pl.DataFrame]:
        return forecast_sheets(table)


def forecast_sheets(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Every series has a row for each date."""
    dates, keys = table["date"].unique(maintain_order=True), table[:, : table.columns.index("date")]
    names = dates.dt.to_string("%Y-%m-%d" if dates.dtype == pl.Date else "%Y-%m-%d %H:%M")
    periods = map(pl.Series, names, table["forecast"].to_numpy().reshape(-1, len(dates)).T)
    return {"forecast": table, "by period": frame_of([key.gather_every(len(dates)) for key in keys], [*periods])}


def forecast_blocks(forecast: Forecast, levels: tuple[float, ...]) -> Iterator[pl.DataFrame]:
    quantiles, horizon = forecast.quantiles(levels), len(forecast.dates)
    for block in blocks(len(forecast.labels), max(BLOCK_ROWS // horizon, 1)):
        series = block.stop - block.start
        yield frame_of(
            [label_column(key.take(block), horizon) for key in forecast.labels.keys],
            [
                date_column("date", np.tile(forecast.dates, series)),
                pl.Series("forecast", forecast.mean[block].ravel()),
                *(pl.Series(quantile_name(q), quantiles[block, :, i].ravel()) for i, q in enumerate(levels)),
                pl.repeat(forecast.model, series * horizon, eager=True).alias("model"),
            ],
        )

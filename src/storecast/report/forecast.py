"""The charts and the report of a forecast, or of its explanation."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from storecast.core.arrays import Floats, Ints, divide
from storecast.core.calendar import written
from storecast.core.notes import Note, counted
from storecast.core.sums import total_range
from storecast.explanation.explanation import Explanation
from storecast.explanation.origin import Origin
from storecast.report.accuracy import track_record
from storecast.report.attention import Comparison, needing_a_look
from storecast.report.blocks import (
    Aside,
    Block,
    Chart,
    Figure,
    Link,
    Row,
    Section,
    Table,
    Tile,
    Tiles,
    amount,
    percent,
    short,
)
from storecast.report.catalogue import Catalogue
from storecast.report.charts import Ahead, for_notebook, forecast_chart
from storecast.report.document import Report
from storecast.report.history import a_year_before, history_of, name_of, window
from storecast.report.reasons import series_reasons, total_reasons

COMING = 8  # weeks, or longer periods, whose shares a group's page shows
USUAL_COMPONENTS = 5
WORKINGS = 500  # values that the inside of a fit is worth
HINT = "For the page of another, run storecast explain with --series and --report."


def plot_forecast(origin: Origin, rows: Ints) -> Any:
    ranges = total_range(origin.forecast.distribution, rows)[:-1]
    return for_notebook(_chart(origin, rows, ranges, 0), name_of(origin.panel, rows))


def forecast_report(origin: Origin, rows: Ints, notes: Sequence[Note], kind: str) -> Report:
    panel, forecast, horizon = origin.panel, origin.forecast, len(origin.forecast.dates)
    mean, ranges, start = forecast.mean[rows], forecast.quantiles([0.1, 0.9])[rows], window(panel, horizon)
    totals, comparison = mean.sum(axis=1), Comparison.of(origin, rows)
    changes, flagged = comparison.changes, needing_a_look(origin, rows, comparison, ranges)
    span = f"Next {counted(horizon, panel.calendar.step).removeprefix('1 ')}"
    catalogue = Catalogue(
        panel.labels, rows, totals, {span: totals}, {}, HINT, {"On last year": changes}, _coming(origin, mean)
    )
    values = (
        (panel.periods - start + horizon) * (USUAL_COMPONENTS + len(panel.influencers))
        + 12 * min(horizon, 60)
        + WORKINGS
    )
    detailed = catalogue.detailed([i for i, _ in flagged], values)

    def outlook(some: Ints, by_date: Floats, change: float, whole: Floats | None = None) -> list[Block]:
        means, step = forecast.mean[some].sum(axis=0), panel.calendar.step
        tiles = [Tile(span, short(means.sum()), _likely(by_date[0] if horizon == 1 else whole))]
        if np.isfinite(change):
            tiles.append(Tile("On last year", percent(change, signed=True), "like for like"))
        if horizon > 1:
            first = int((means != 0).argmax())
            label = f"First {'open ' * bool(first)}{step}, {written(forecast.dates[first])}"
            tiles.append(Tile(label, short(means[first]), _likely(by_date[first])))
        return [Tiles(tiles), Chart(_chart(origin, some, by_date, start), "The sales, and the forecast with its range")]

    def pages() -> Iterator[list[Section]]:
        for row, reasons in zip(detailed, series_reasons(Explanation(origin, detailed), start), strict=True):
            i = np.searchsorted(rows, row)
            yield [
                Section("", outlook(rows[i : i + 1], ranges[i], changes[i])),
                *reasons,
                _by_date(origin, mean[i], ranges[i]),
            ]

    total = total_range(forecast.distribution, rows)
    legend = Aside(
        "The band is the likely range: four times in five, sales fall inside it. Double-click to see further back."
    )
    sections = [
        Section("", [*outlook(rows, total[:-1], comparison.change, total[-1]), legend]),
        track_record(origin, rows),
    ]
    if len(rows) == 1:
        sections += next(pages())[1:]
    else:
        table: list[Row] = [
            [Link(panel.labels.describe(rows[i]), rows[i]), reason, amount(totals[i])] for i, reason in flagged
        ]
        look = Table(["Series", "Why", "Forecast"], table, 2) if flagged else Aside("Nothing stands out.")
        sections += [Section("Series that need a look", [look]), *total_reasons(Explanation(origin, rows), start)]
    subtitle = (
        f"{panel.source.target[0]}, {written(forecast.dates[0])} to {written(forecast.dates[-1])}, by {forecast.model}"
    )
    return Report(kind, name_of(panel, rows), subtitle, sections, notes, catalogue, detailed, pages())


def _likely(ends: Floats | None) -> str:
    return "" if ends is None else f"likely {short(ends[0])} to {short(ends[1])}"


def _chart(origin: Origin, rows: Ints, ranges: Floats, start: int) -> Figure:
    """Closed periods are left out of the lines."""
    panel, dates, mean = origin.panel, origin.forecast.dates, origin.forecast.mean[rows].sum(axis=0)
    history = history_of(panel, origin.set_aside, rows, start, len(dates))
    closed = np.where((mean == 0) & (ranges[:, 1] == 0) & mean.any(), np.nan, 0)
    ahead = Ahead(dates, mean + closed, ranges[:, 0] + closed, ranges[:, 1] + closed)
    # Last year is scaled up for the series that have none, so that the two lines are like for like.
    before = a_year_before(origin, rows)
    held = divide(np.nansum(origin.forecast.mean[rows] + 0 * before, axis=0), mean)
    return forecast_chart(history, ahead, np.where(held > 0.5, divide(np.nansum(before, axis=0), held), np.nan))


def _coming(origin: Origin, mean: Floats) -> dict[str, Floats]:
    """Days and hours are summed to weeks from the start of the horizon."""
    calendar, dates = origin.panel.calendar, origin.forecast.dates
    length = calendar.facts.season if calendar.step in ("hour", "day") else 1
    return {
        str(dates[first].astype("M8[D]")): mean[:, first : first + length].sum(axis=1)
        for first in range(0, len(dates), length)[:COMING]
    }


def _by_date(origin: Origin, mean: Floats, ranges: Floats) -> Section:
    shown = zip(origin.forecast.dates[:60], mean.tolist(), ranges.tolist(), strict=False)
    rows = [[written(date), *map(amount, (value, low, high))] for date, value, (low, high) in shown]
    return Section("By date", [Table(["Date", "Forecast", "Low (p10)", "High (p90)"], rows)])

"""The figures and the chart of some series together."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha1
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from storecast.cleaning.record import Reason
from storecast.core.arrays import Floats, Ints, divide
from storecast.core.calendar import written
from storecast.core.notes import counted
from storecast.report.blocks import Block, Chart, Tile, Tiles, percent, short
from storecast.report.charts import AMBER, Ahead, History, forecast_chart, line
from storecast.report.history import history_of, window
from storecast.server.view import Issue, View

T = TypeVar("T")
MANY, MOST_KEPT = 500, 300  # series, from which a result is worth keeping; results
EARLIER = "#8a4fd0"
_kept: WeakKeyDictionary[Issue, dict[Any, Any]] = WeakKeyDictionary()


class Record(NamedTuple):
    """An earlier forecast beside what was then sold."""

    cutoff: str
    start: int
    by_date: Floats
    forecast: float
    sold: float
    error: float  # summed over the series and dates


def remembered(issue: Issue, what: Any, rows: Ints, make: Callable[[], T]) -> T:
    """Until another run is published."""
    kept, key = _kept.setdefault(issue, {}), (what, sha1(rows.tobytes()).digest())
    if (found := kept.get(key)) is None:
        if len(kept) > MOST_KEPT:
            kept.clear()
        found = kept[key] = make()
    return found


def like_for_like(view: View, rows: Ints) -> tuple[Floats, Floats]:
    """(rows, dates): the forecast and last year's sales, both 0 where either is unknown."""
    count = min(view.issue.last_year.shape[1], len(view.dates))
    forecast, before = view.means[rows, :count], view.issue.last_year[rows, :count]
    known = (before == before) & (forecast == forecast)
    return np.where(known, forecast, 0), np.where(known, before, 0)


@dataclass(frozen=True, eq=False)
class Outlook:
    view: View
    rows: Ints

    @cached_property
    def window(self) -> slice:
        return self.view.window(self.rows)

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.view.means[self.rows, self.window].sum(axis=0))

    @cached_property
    def model(self) -> Floats:
        return np.asarray(self.view.model[self.rows, self.window, 0].sum(axis=0)) if self.view.overrides else self.mean

    @cached_property
    def ranges(self) -> Floats:
        """On each date and then over all. A refresh hardly changes the width of a large total's."""
        view = self.view
        if len(self.rows) < MANY:
            return view.total(self.rows)[1]
        what = "total", self.window.start, *(each.id for each in view.overrides)
        mean, ranges = remembered(view.issue, what, self.rows, lambda: view.total(self.rows))
        moved = self.mean - mean
        return np.asarray(ranges + np.append(moved, moved.sum())[:, None])

    @cached_property
    def last_year(self) -> Floats:
        """Scaled up for the series that have none, so that it is like for like."""
        forecast, before = (
            np.pad(each.sum(axis=0), (0, self.window.stop))[self.window] for each in like_for_like(self.view, self.rows)
        )
        held = divide(forecast, self.mean)
        return np.where(held > 0.5, divide(before, held), np.nan)

    @cached_property
    def records(self) -> list[Record]:
        issue = self.view.issue

        def judged() -> list[Record]:
            made = []
            for cutoff, start, mean in issue.earlier:
                sold = np.where(
                    issue.set_aside[self.rows, start:] == Reason.OUTLIER, np.nan, issue.panel.sales[self.rows, start:]
                )
                forecast = mean[self.rows].astype(np.float64)
                both = ~np.isnan(sold + forecast)
                by_date = np.where(np.isnan(forecast).all(axis=0), np.nan, np.nansum(forecast, axis=0))
                sums = forecast[both].sum(), sold[both].sum(), np.abs(forecast - sold)[both].sum()
                made += [Record(cutoff, start, by_date, *sums)] * bool(sums[1] > 0)
            return made

        return remembered(issue, "records", self.rows, judged)

    def tiles(self, *more: Tile) -> Tiles:
        span = counted(len(self.mean), self.view.issue.shape.calendar.step).removeprefix("1 ")
        tiles = [
            Tile(
                f"Next {span}",
                short(self.mean.sum()),
                f"likely {short(self.ranges[-1, 0])} to {short(self.ranges[-1, 1])}",
            )
        ]
        if (before := np.nansum(self.last_year)) > 0:
            change = self.mean[~np.isnan(self.last_year)].sum() / before - 1
            tiles.append(Tile("On last year", percent(change, signed=True), "like for like"))
        if self.records:
            error = sum(each.error for each in self.records) / sum(each.sold for each in self.records)
            tiles.append(Tile("Error so far", percent(error), f"by series and {self.view.issue.shape.calendar.step}"))
        return Tiles([*tiles, *more])

    def chart(self, earlier: bool) -> Block:
        view, dates = self.view, self.view.dates[self.window]
        closed = np.where((self.mean == 0) & (self.ranges[:-1, 1] == 0) & self.mean.any(), np.nan, 0)
        more = [line(dates, self.model + closed, "Without overrides", AMBER, 1.5, "dash")] * (
            not np.allclose(self.model, self.mean)
        )
        for number, record in enumerate(self.records if earlier else ()):
            past = view.issue.panel.calendar.dates(record.start, record.start + len(record.by_date))
            trace = line(past, np.where(record.by_date == 0, np.nan, record.by_date), "Earlier forecasts", EARLIER, 1)
            more.append(trace | {"legendgroup": "earlier", "showlegend": not number, "marker": {"size": 4}})
        ahead = Ahead(dates, self.mean + closed, self.ranges[:-1, 0] + closed, self.ranges[:-1, 1] + closed)
        figure = forecast_chart(self._history(), ahead, self.last_year + closed, more)
        return Chart(
            figure, f"The sales, and the forecast from {written(dates[0])} to {written(dates[-1])} with its range"
        )

    def _history(self) -> History:
        issue, horizon = self.view.issue, len(self.mean)
        fitted, rows = self.view.fit_for(self.rows) or (None, self.rows)
        if fitted and fitted is not issue.fitted:
            return history_of(fitted.panel, fitted.set_aside, rows, window(fitted.panel, horizon), horizon)
        start = window(issue.panel, horizon)
        return remembered(
            issue, "history", rows, lambda: history_of(issue.panel, issue.set_aside, rows, start, horizon)
        )

"""The published forecast in memory, with the refreshes and the overrides over it. A view never changes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from storecast.core.arrays import Dates, Floats, Ints
from storecast.core.calendar import written
from storecast.core.distributions import SHOCKS, Coupled, Dependence
from storecast.core.errors import InputError
from storecast.core.labels import Labels
from storecast.core.merging import rows_in
from storecast.core.panel import Panel
from storecast.core.quantiles import quantile_name
from storecast.core.sums import normal_range
from storecast.models.fitted import FittedModel
from storecast.models.loading import load
from storecast.workspace.issued import Shape, read_checks, read_values
from storecast.workspace.layout import Layout
from storecast.workspace.overrides import overridden
from storecast.workspace.store import Store

PAST_RUNS = 4


class Earlier(NamedTuple):
    cutoff: str
    start: int  # on the panel's calendar
    mean: Floats  # (series, its periods that are past)


@dataclass(frozen=True, eq=False)
class Issue:
    """What stays the same until another run is published."""

    run: Any
    shape: Shape
    labels: Labels
    wapes: Floats
    usual: Floats
    panel: Panel  # the history, with the run's series
    set_aside: Ints
    fitted: FittedModel | None  # None once it has been pruned
    dependence: Dependence
    last_year: Floats  # (series, two horizons), where it is believed
    earlier: tuple[Earlier, ...]

    @cached_property
    def texts(self) -> dict[str, np.ndarray]:
        return {
            key.name: np.array([value or None for value in key.values], object)[key.codes] for key in self.labels.keys
        }


@dataclass(frozen=True, eq=False)
class View:
    issue: Issue
    model: Floats  # (series, dates, mean and quantiles), from the run's first date on, and NaN beyond a series' last
    first: Ints  # (series,): where its own horizon begins, which is later once it has uploaded a new period
    issued_at: Dates  # (series,)
    fits: dict[int, FittedModel | Path]  # of the latest refreshes
    fit_of: Ints  # (series,): into those, or 0 for the run's own
    overrides: tuple[Any, ...] = ()

    @cached_property
    def dates(self) -> Dates:
        return self.issue.shape.calendar.dates(0, self.model.shape[1])

    @cached_property
    def values(self) -> Floats:
        return overridden(self.model, list(self.overrides), self.issue.labels, self.dates)

    @cached_property
    def means(self) -> Floats:
        return np.ascontiguousarray(self.values[..., 0])

    def window(self, rows: Ints) -> slice:
        """The dates that all of these series have."""
        return slice(first := int(self.first[rows].min()), first + self.issue.shape.horizon)

    def total(self, rows: Ints) -> tuple[Floats, Floats]:
        """Over their window: the mean, and p10 and p90 on each date and then over all of them."""
        values, levels = self.values[rows, self.window(rows)], self.issue.shape.levels
        mean, low, high = values[..., 0], values[..., 1 + levels.index(0.1)], values[..., 1 + levels.index(0.9)]
        ranges = normal_range(mean, (high - low) / 2, self.issue.dependence.take(rows))
        if len(rows) == 1:
            ranges[:-1] = np.column_stack([low[0], high[0]])
        return mean.sum(axis=0), ranges.clip(0 if low.min() >= 0 else -np.inf)

    def columns(self, rows: Ints) -> dict[str, np.ndarray]:
        """As `workspace export` has them, with each series' own horizon."""
        shape, run = self.issue.shape, self.issue.run
        series, dates = np.repeat(rows, shape.horizon), (self.first[rows, None] + np.arange(shape.horizon)).ravel()
        values = self.values[series, dates]
        own = {
            "date": self.dates[dates].astype("M8[us]") if shape.calendar.step == "hour" else self.dates[dates],
            "forecast": values[:, 0],
            **{quantile_name(level): values[:, 1 + shape.levels.index(level)] for level in shape.quantiles},
            "model": np.full(len(series), run.model, object),
            "model_forecast": self.model[series, dates, 0],
            "run": np.full(len(series), run.id),
            "issued_at": self.issued_at[series],
        }
        return {name + "_" * (name in own): texts[series] for name, texts in self.issue.texts.items()} | own

    def table(self, rows: Ints) -> pl.DataFrame:
        columns = self.columns(rows).items()
        return pl.DataFrame(
            [
                pl.Series(name, each.tolist(), pl.String) if each.dtype == object else pl.Series(name, each)
                for name, each in columns
            ]
        )

    def fits_of(self, rows: Ints) -> Iterator[tuple[FittedModel, Ints]]:
        """The newest fits of these series, each with its rows for them."""
        for number in np.unique(self.fit_of[rows]).tolist():
            fitted = self.fits.get(number)
            if fitted := (_opened(fitted) if isinstance(fitted, Path) else fitted) or self.issue.fitted:
                yield fitted, rows_in(fitted.panel.labels, self.issue.labels.take(rows[self.fit_of[rows] == number]))

    def fit_for(self, rows: Ints) -> tuple[FittedModel, Ints] | None:
        """One fit for all of them: a refresh if they share it, and otherwise the run's."""
        if (self.fit_of[rows] == self.fit_of[rows[0]]).all():
            return next(self.fits_of(rows), None)
        return (self.issue.fitted, rows) if self.issue.fitted else None


@lru_cache(2)
def _opened(path: Path) -> FittedModel | None:
    with suppress(InputError, OSError):  # a later refresh has taken its place
        return load(path, mapped=True)
    return None


def view_of(store: Store, run: Any, layout: Layout, history: Any) -> View:
    """`history` makes the panel up to a cutoff, for a run whose model is gone."""
    shape, (labels, wapes, usual) = Shape(**run.shape), read_checks(store, run, layout)
    dates, count = shape.calendar.dates(0, shape.horizon), len(labels)
    values = next(read_values(store.forecasts, [run.id], labels, dates, shape.levels, layout))[1]
    # With nothing to go by, errors are taken to move together, which gives the widest ranges.
    dependence = Dependence(np.broadcast_to(np.eye(SHOCKS)[0], (count, SHOCKS)), np.broadcast_to(0.5, values.shape[:2]))
    try:
        fitted = load(store.model_path(run.id), mapped=True)
        panel, set_aside, distribution = fitted.panel, fitted.set_aside, fitted.forecast().distribution
        dependence = distribution.dependence if isinstance(distribution, Coupled) else dependence
    except InputError:
        fitted, panel = None, _aligned(history(run.cutoff), labels, shape)
        set_aside = np.broadcast_to(np.uint8(0), panel.sales.shape)
    first = max(panel.periods - panel.calendar.year_lag, 0)
    last_year = replace(panel, sales=panel.sales[:, first:], closed=panel.closed[:, first:]).without(
        set_aside[:, first:]
    )
    earlier = tuple(_earlier(store, run, panel, layout))
    issue = Issue(
        run,
        shape,
        labels,
        wapes,
        usual,
        panel,
        set_aside,
        fitted,
        dependence,
        last_year.last_year(2 * shape.horizon),
        earlier,
    )
    nothing = np.zeros(count, np.int64)
    return View(issue, values, nothing, np.full(count, run.issued_at, "M8[us]"), {}, nothing)


def _aligned(panel: Panel | None, labels: Labels, shape: Shape) -> Panel:
    sales = np.full((len(labels), shape.periods), np.nan)
    if panel and shape.start_in(panel.calendar) == panel.periods:
        rows, held = rows_in(panel.labels, labels), min(panel.periods, shape.periods)
        sales[rows >= 0, -held:] = panel.sales[rows[rows >= 0], -held:]
    return Panel(shape.calendar.starting_at(-shape.periods), labels, sales, np.zeros(sales.shape, bool))


def _earlier(store: Store, run: Any, panel: Panel, layout: Layout) -> Iterator[Earlier]:
    """A few of the forecasts whose horizon reaches the present, spread from the oldest to the newest."""
    horizon = run.shape["horizon"]
    runs = [each for each in store.issued(panel.calendar.date(panel.periods - 1 - horizon)) if each.cutoff < run.cutoff]
    for place in np.unique(np.linspace(0, len(runs) - 1, PAST_RUNS).round().astype(int)) if runs else ():
        if start := Shape(**runs[place].shape).start_in(panel.calendar):
            dates = panel.calendar.dates(start, panel.periods)
            for _, values in read_values(store.forecasts, [runs[place].id], panel.labels, dates, (), layout):
                yield Earlier(
                    written(panel.calendar.dates(start - 1, start)[0]), start, values[..., 0].astype(np.float32)
                )

"""The forecast of a run, in the Delta tables. It is never rewritten."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from storecast.core.arrays import Dates, Floats, Ints
from storecast.core.calendar import Calendar
from storecast.core.forecast import Forecast
from storecast.core.labels import Label, Labels
from storecast.core.quantiles import QUANTILES, quantile_name
from storecast.evaluation.checks import Checks
from storecast.hierarchy.settings import Totalling
from storecast.results.tabular import date_column
from storecast.workspace.bulk import Bulk
from storecast.workspace.layout import LEVEL_COLUMN, Layout
from storecast.workspace.rows import labels_in
from storecast.workspace.store import Store


class Shape(BaseModel, frozen=True):
    calendar: Calendar  # from the first period of the horizon
    periods: int  # of history
    horizon: int
    series: int
    keys: tuple[str, ...]
    attributes: tuple[str, ...]
    quantiles: tuple[float, ...]  # those that were asked for
    totals: tuple[str, ...]
    per: Any

    @property
    def levels(self) -> tuple[float, ...]:
        """Those that are stored, since the scores need p10, p50 and p90."""
        return tuple(sorted({*QUANTILES, *self.quantiles}))

    @property
    def totalling(self) -> Totalling:
        return Totalling(totals=self.totals, per=self.per)

    def start_in(self, calendar: Calendar) -> int | None:
        """None if the step or the dating has changed since."""
        start = int(calendar.positions(self.calendar.dates(0, 1))[0])
        return start if calendar.starting_at(start) == self.calendar else None


@dataclass(frozen=True, eq=False)
class Fixed:
    """A distribution of which only the mean and some quantiles are left."""

    values: Floats  # (series, dates, the mean and then the levels)
    levels: tuple[float, ...]

    @property
    def mean(self) -> Floats:
        return self.values[..., 0]

    def quantiles(self, levels: Sequence[float]) -> Floats:
        return self.values[..., [1 + self.levels.index(level) for level in levels]]

    def paths(self, count: int, seed: int) -> Iterator[tuple[slice, Floats]]:
        raise NotImplementedError("an issued forecast keeps no paths")


def values_of(forecast: Forecast, levels: Sequence[float]) -> Floats:
    return np.concatenate([forecast.mean[..., None], forecast.quantiles(levels)], axis=2)


def value_names(levels: Sequence[float]) -> list[str]:
    return ["forecast", *(quantile_name(level).replace(".", "_").replace("-", "_") for level in levels)]


def write_values(
    table: Bulk, run: int, labels: Labels, dates: Dates, values: Floats, shape: Shape, layout: Layout
) -> None:
    """By date, so that scoring a new one reads little."""
    columns = [
        date_column("date", np.repeat(dates, len(labels))),
        *(layout.column(label, len(dates)) for label in _keys(labels, layout)),
        *(pl.Series(name, values[..., i].T.ravel()) for i, name in enumerate(value_names(shape.levels))),
    ]
    table.append(run, pl.DataFrame(columns))


def write_checks(store: Store, run: int, labels: Labels, checks: Checks, layout: Layout) -> None:
    figures = (
        pl.Series(name, each, nan_to_null=True)
        for name, each in (("historical_wape", checks.wapes), ("usual", checks.usual))
    )
    store.checks.append(run, pl.DataFrame([*figures, *map(layout.column, labels.columns)]))


def read_checks(store: Store, run: Any, layout: Layout) -> tuple[Labels, Floats, Floats]:
    """The run's series, with the historical WAPE of each and what is usual for it."""
    shape, rows = Shape(**run.shape), store.checks.read([run.id])
    labels, series = labels_in(rows, list(shape.keys), layout)
    rows = rows[np.argsort(series)]
    attributes = tuple(Label.of(name, rows[layout.columns[name]].to_list()) for name in shape.attributes)
    return replace(labels, attributes=attributes), rows["historical_wape"].to_numpy(), rows["usual"].to_numpy()


def read_values(
    table: Bulk, runs: Sequence[int], labels: Labels, dates: Dates, levels: Sequence[float], layout: Layout
) -> Iterator[tuple[int, Floats]]:
    """Each run that has any of these dates, in order, with its values for these series. Any that it lacks are NaN."""
    keys, names = [layout.column(label).cast(pl.String) for label in _keys(labels, layout)], value_names(levels)
    wanted = date_column("date", dates)
    rows = table.read(
        runs, pl.col("date").is_between(wanted[0], wanted[-1]), columns=["run", "date", *names, *(k.name for k in keys)]
    )
    places = pl.DataFrame([*keys, pl.Series(" ", np.arange(len(labels), dtype=np.int32))])
    rows = rows.join(places, on=[key.name for key in keys]) if keys else rows.join(places, how="cross")
    by_run = rows.drop(key.name for key in keys).partition_by("run", as_dict=True)
    for run in (run for run in runs if (run,) in by_run):
        some, values = by_run[run,], np.full((len(labels), len(dates), len(names)), np.nan)
        moments = some["date"].to_numpy().astype(dates.dtype)
        at: Ints = np.searchsorted(dates, moments)
        if not (among := dates[at] == moments).all():
            some, at = some.filter(among), at[among]
        values[some[" "].to_numpy(), at] = some.select(names).to_numpy()
        yield run, values


def _keys(labels: Labels, layout: Layout) -> list[Label]:
    """A table of totals has a last key for the level, and an underscore on any of the user's that is named so."""
    if not labels.stacked:
        return list(labels.keys)
    own = (replace(key, name=key.name if key.name in layout.columns else key.name[:-1]) for key in labels.keys[:-1])
    return [*own, replace(labels.keys[-1], name=LEVEL_COLUMN)]

"""Updating some series of a run's fit with the sales that have come since."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints, last_true
from storecast.core.merging import rows_in
from storecast.core.panel import Panel
from storecast.core.threads import limit_threads
from storecast.models.fitted import FittedModel, fit
from storecast.models.loading import load
from storecast.tables.grid import Grid
from storecast.tables.options import ReadOptions
from storecast.workspace.issued import Shape, values_of
from storecast.workspace.layout import Layout
from storecast.workspace.ledger import panel_from

MOST_CUTOFFS = 60  # in one refresh. Series that end earlier keep their forecast


class Job(NamedTuple):
    grid: Grid  # of the series that are wanted, and of any that are to be their peers
    layout: Layout
    declared: list[Any]  # the run's batches of events and disruptions
    settings: dict[str, Any]  # the run's
    shape: Shape
    wanted: Ints  # rows of the run's fit


class Refit(NamedTuple):
    rows: Ints
    first: int  # of its horizon, in that of the run
    values: Floats
    sold: Floats  # from the run's first date up to its own
    fitted: Any  # or the path of its file


def refits(base: FittedModel, job: Job) -> Iterator[Refit]:
    """Each series' horizon starts after its own last sales."""
    settings = {name: value for name, value in job.settings.items() if name in ReadOptions.model_fields}
    settings["absent"] = base.panel.source.absent or "missing"
    panel = _as_long_as(base.panel, panel_from(job.grid, job.layout, job.declared, ReadOptions(**settings)))
    if (start := job.shape.start_in(panel.calendar)) is None:
        return
    places = rows_in(base.panel.labels, panel.labels)
    stops = np.maximum(last_true(~np.isnan(panel.sales[:, start - 1 :]) | panel.closed[:, start - 1 :]), 0) + start
    wanted = np.isin(places, job.wanted)
    for cutoff in np.unique(stops[wanted])[-MOST_CUTOFFS:].tolist():
        own = wanted & (stops == cutoff)
        some = np.flatnonzero(own | (~wanted & (places >= 0)))
        history = (panel if len(some) == len(panel) else panel.take(some)).until(cutoff)
        fitted = fit(base.model, history, job.shape.horizon, base.take(places[some]))
        fitted = fitted if own[some].all() else fitted.take(own[some])
        sold = np.nan_to_num(panel.sales[own, start:cutoff])
        yield Refit(places[own], cutoff - start, values_of(fitted.forecast(), job.shape.levels), sold, fitted)


def refits_on_disk(model: Path, job: Job, stem: Path) -> list[Refit]:
    made: list[Refit] = []
    with limit_threads(1):
        for refit in refits(_loaded(model), job):
            refit.fitted.save(path := stem.with_suffix(f".{len(made)}.npz"))
            made.append(refit._replace(fitted=path))
    return made


@lru_cache(1)
def _loaded(model: Path) -> FittedModel:
    return load(model, mapped=True)


def _as_long_as(base: Panel, panel: Panel) -> Panel:
    """A few series may end before the run's history does."""
    if (
        lacking := int(panel.calendar.positions(base.calendar.dates(base.periods, base.periods + 1))[0]) - panel.periods
    ) <= 0:
        return panel
    margin = (0, 0), (0, lacking)
    return replace(
        panel, sales=np.pad(panel.sales, margin, constant_values=np.nan), closed=np.pad(panel.closed, margin)
    )

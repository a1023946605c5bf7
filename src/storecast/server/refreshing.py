"""New forecasts for the series that uploads have touched, from the published fit, with no full run."""

from dataclasses import replace
from typing import Any

import numpy as np

from storecast.core.arrays import Ints, last_true
from storecast.core.merging import rows_in
from storecast.core.panel import Panel
from storecast.models.fitted import FittedModel, fit
from storecast.server.sales import owners
from storecast.server.view import View
from storecast.tables.grid import Grid
from storecast.tables.options import ReadOptions
from storecast.workspace.database import now
from storecast.workspace.issued import values_of
from storecast.workspace.layout import Layout
from storecast.workspace.ledger import panel_from

SMALL = 150_000  # cells, up to which all series are updated, so that those touched keep their peers
MOST_CUTOFFS = 3


def refreshed(view: View, touched: Ints, grid: Grid, layout: Layout, batches: list[Any]) -> View:
    """Each series' horizon starts after its own last sales. The settings and the batches are those of the run."""
    issue, base = view.issue, view.issue.fitted
    assert base
    rows = np.arange(len(issue.labels)) if base.panel.sales.size <= SMALL else touched
    settings = {name: value for name, value in issue.run.settings.items() if name in ReadOptions.model_fields}
    settings["absent"] = base.panel.source.absent or "missing"
    reading = ReadOptions(**settings)
    part = grid.take(np.flatnonzero(np.isin(owners(issue.labels, grid.reported.labels), rows)))
    panel = panel_from(part, layout, [batch for batch in batches if batch.id <= issue.run.batch], reading)
    places = rows_in(issue.labels, panel.labels)
    panel = _with_history_of(panel, base.panel)
    if (start := issue.shape.start_in(panel.calendar)) is None:
        return view
    stops = np.maximum(last_true(~np.isnan(panel.sales[:, start - 1 :]) | panel.closed[:, start - 1 :]), 0) + start
    wanted = np.isin(places, touched)
    cutoffs = np.unique(stops[wanted])[-MOST_CUTOFFS:]
    for number, cutoff in enumerate(cutoffs.tolist()):
        own = wanted & (np.searchsorted(cutoffs, stops) == number)
        some = np.flatnonzero(own if rows is touched else places >= 0)
        history = (panel if len(some) == len(panel) else panel.take(some)).until(cutoff)
        fitted = fit(base.model, history, issue.shape.horizon, base.take(places[some]))
        view = _laid_over(view, fitted if own[some].all() else fitted.take(own[some]), places[own], cutoff - start)
    return view


def _with_history_of(panel: Panel, base: Panel) -> Panel:
    """A few series may end before the run's history does."""
    if (
        lacking := int(panel.calendar.positions(base.calendar.dates(base.periods, base.periods + 1))[0]) - panel.periods
    ) <= 0:
        return panel
    margin = (0, 0), (0, lacking)
    return replace(
        panel, sales=np.pad(panel.sales, margin, constant_values=np.nan), closed=np.pad(panel.closed, margin)
    )


def _laid_over(view: View, fitted: FittedModel, rows: Ints, first: int) -> View:
    values = values_of(fitted.forecast(), view.issue.shape.levels)
    stop = first + values.shape[1]
    model = np.pad(view.model, ((0, 0), (0, max(stop - view.model.shape[1], 0)), (0, 0)), constant_values=np.nan)
    firsts, issued_at, fit_of, number = (
        view.first.copy(),
        view.issued_at.copy(),
        view.fit_of.copy(),
        max(view.fits, default=0) + 1,
    )
    model[rows, first:stop], firsts[rows], issued_at[rows], fit_of[rows] = (
        values,
        first,
        now().replace(microsecond=0),
        number,
    )
    fits = {number: fitted}
    for older, each in view.fits.items():
        if len(kept := np.flatnonzero(fit_of == older)):
            shrunk = 2 * len(kept) < len(each.panel)
            fits[older] = each.take(rows_in(each.panel.labels, view.issue.labels.take(kept))) if shrunk else each
    return replace(view, model=model, first=firsts, issued_at=issued_at, fits=fits, fit_of=fit_of)

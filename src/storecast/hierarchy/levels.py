"""From the forecast of the series to that of every level that was asked for."""

from dataclasses import replace

import numpy as np

from storecast.core.arrays import Floats, Mask
from storecast.core.closures import with_closures
from storecast.core.errors import InputError
from storecast.core.forecast import Forecast
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.protocols import Model
from storecast.hierarchy.rollup import Rollup, whole_horizon
from storecast.hierarchy.settings import Totalling


def reconciled(forecast: Forecast, panel: Panel, model: Model, totalling: Totalling) -> Forecast:
    """The series' own forecast, unless it is to be blended with those of the totals."""
    if totalling.reconcile != "mint":
        return forecast
    from storecast.hierarchy.reconciling import reconcile

    if not totalling.totals:
        raise InputError("there are no totals to reconcile with.", "Name some with --totals.")
    return reconcile(forecast, panel, model, totalling.groupings())


def rolled_up(forecast: Forecast, panel: Panel, totalling: Totalling, scored: Mask | None = None) -> Forecast:
    """A backtest sums only the cells that are `scored`, and leaves out the sales already made."""
    if not totalling.totals and not totalling.per:
        return forecast
    horizon = len(forecast.dates)
    rollup, made, notes = Rollup.of(panel, horizon, totalling), None, []
    if scored is None and len(rollup.begun):
        made = _already_sold(panel, len(rollup.begun)) @ rollup.begun
        notes.append(Note("begun", f"the {totalling.per} of {rollup.dates[0]} includes the sales already made in it"))
    # A week that ends one month and begins the next leaves nothing out.
    ends = (whole_horizon(panel, steps, totalling) for steps in (max(horizon - 1, 1), horizon))
    if scored is None and min(ends) > horizon:
        notes.append(Note("partial", f"the last {totalling.per} is left out, since the plans end before it does"))
    return replace(rollup.forecast(forecast, made, scored), notes=(*forecast.notes, *notes))


def _already_sold(panel: Panel, steps: int) -> Floats:
    """The last sales as they were, with an estimate for any that a series which is trading has not reported."""
    marked = with_closures(panel, 1)[0]
    sold = marked.last_sold(steps)
    trading = np.logical_or.accumulate(~np.isnan(marked.sales[:, -steps - 8 :]), axis=1)[:, -steps:]
    if (lacking := np.isnan(sold) & trading & ~marked.closed[:, -steps:]).any():
        from storecast.cleaning.filling import expected_sales
        from storecast.cleaning.groups import logs

        sold = np.where(lacking, expected_sales(marked, logs(marked.sales))[:, -steps:], sold)
    return np.nan_to_num(sold)

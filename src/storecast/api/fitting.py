"""The one fit behind a forecast, an explanation or a what-if: new, or resumed from a saved model."""

from pathlib import Path
from typing import Any

import numpy as np

from storecast.api.choosing import choose_first
from storecast.api.inputs import in_scope
from storecast.api.options import (
    ModelOptions,
    OneFitOptions,
)
from storecast.core.errors import InputError
from storecast.core.limits import check_horizon
from storecast.core.panel import Panel
from storecast.core.protocols import Model
from storecast.hierarchy.rollup import whole_horizon
from storecast.hierarchy.settings import Totalling
from storecast.models.fitted import FittedModel, fit
from storecast.models.loading import load
from storecast.models.registry import DEFAULT
from storecast.tables.continuing import continued
from storecast.tables.options import ReadOptions
from storecast.tables.reading import panel_of


def fitted_model(
    sales: Any, model: Any, run: OneFitOptions, reading: ReadOptions, series: dict[str, list[str]] | None = None
) -> FittedModel:
    model, cutoff = model or run.model, np.datetime64(run.cutoff) if run.cutoff else None
    if run.load:
        if model or run.set or not run.clean or run.cleaning().given():
            raise InputError("a saved model brings its own settings.", "Leave out either --load or those options.")
        return _resume(run.load, sales, reading, cutoff, run)
    return fit_anew(choose_first(model or DEFAULT, run), panel_of(sales, reading, cutoff), run, series)


def fit_anew(
    chosen: Model, panel: Panel, run: OneFitOptions, series: dict[str, list[str]] | None = None
) -> FittedModel:
    panel = in_scope(panel, run)
    # A misspelt label fails before the long work.
    panel.labels.matching(series or {})
    for grouping in run.groupings() if isinstance(run, Totalling) else ():
        panel.labels.grouped(grouping)
    if not isinstance(fitted := chosen.fit(panel, horizon_of(panel, run)), FittedModel):
        raise InputError(f"{type(chosen).__name__} can only be backtested.", "Make it a subclass of storecast.Model.")
    return fitted


def horizon_of(panel: Panel, run: ModelOptions, usual: int | None = None) -> int:
    """As asked, and on to the end of the last period of --per if the plans reach that far."""
    horizon = (usual or panel.calendar.facts.horizon) if run.horizon is None else run.horizon
    check_horizon(len(panel), horizon)
    if not isinstance(run, Totalling):
        return horizon
    whole = whole_horizon(panel, horizon, run)
    ends = (each.window(panel.periods + whole - 1, panel.periods + whole) for each in panel.influencers)
    if all(not np.isnan(values).all() for values in ends):
        return whole
    return whole if whole == whole_horizon(panel, 1, run) else horizon  # one period has to be whole


def _resume(
    path: Path, sales: Any, reading: ReadOptions, cutoff: np.datetime64 | None, run: OneFitOptions
) -> FittedModel:
    fitted = load(path)
    known = fitted.panel
    if cutoff is not None and known.calendar.periods_until(cutoff) < known.periods:
        raise InputError(f"{path} has learnt from sales after the cutoff {cutoff}.", "Leave out --load or --cutoff.")
    if sales is None or (isinstance(sales, tuple | list) and not sales):
        panel = panel_of(known, reading, cutoff) if reading.model_fields_set else known
    else:
        panel = continued(known, sales, reading, cutoff)
    panel = in_scope(panel, run)
    horizon = horizon_of(panel, run, fitted.horizon)
    return fitted if panel is known and horizon == fitted.horizon else fit(fitted.model, panel, horizon, fitted)

"""The verbs. Each takes the options of the command of its name, as keywords."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from storecast.api.choosing import choose_models
from storecast.api.fitting import fitted_model
from storecast.api.inputs import in_scope, split_options
from storecast.api.options import BacktestOptions, CleanOptions, ExplainOptions, ForecastOptions, WhatIfOptions
from storecast.core.atomic import check_destination
from storecast.core.closures import with_closures
from storecast.core.errors import InputError
from storecast.core.forecast import LEVEL
from storecast.core.limits import check_horizon
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.settings import Settings, split_commas
from storecast.core.threads import limit_threads
from storecast.evaluation.backtest import Trial, run_trials
from storecast.evaluation.folds import fold, given_cutoffs, rolling_cutoffs
from storecast.results.backtest import BacktestResult, Predictions
from storecast.results.cleaned import CleanResult, Detected
from storecast.results.difference import WhatIf
from storecast.results.explained import ExplanationResult
from storecast.results.forecast import ForecastResult
from storecast.results.inspection import Inspection
from storecast.tables.files import paths_in
from storecast.tables.options import ReadOptions
from storecast.tables.reading import panel_of, read_sales


def read(source: Any, **options: Any) -> Panel:
    """Sales from a file, a list of files, or a polars or pandas data frame."""
    return read_sales(source, split_options(Settings, options)[1]).panel


def inspect(source: Any, **options: Any) -> Inspection:
    """How `read` takes these sales, and their gaps, zeros, negatives, repeats, and short, late and stopped series."""
    return Inspection(read_sales(source, split_options(Settings, options)[1]))


def forecast(sales: Any = None, horizon: int | None = None, model: Any = None, **options: Any) -> ForecastResult:
    """Forecast a Panel, or anything that `read` takes. `model` is a name or a model object."""
    run, reading = split_options(ForecastOptions, options | _choice(horizon, model))
    if run.save:
        check_destination(run.save, paths_in(sales, reading.future, reading.events, reading.disruptions))
    with limit_threads(run.threads):
        fitted = fitted_model(sales, model, run, reading)
        result = fitted.forecast(quantiles=run.quantiles).totalled(run)
        if run.save:
            fitted.save(run.save)
    return result


def explain(sales: Any = None, horizon: int | None = None, model: Any = None, **options: Any) -> ExplanationResult:
    """The components of the history and the forecast, for every series or for those that `series` names."""
    run, reading = split_options(ExplainOptions, options | _choice(horizon, model))
    with limit_threads(run.threads):
        return fitted_model(sales, model, run, reading, run.chosen()).explain(run.chosen())


def what_if(sales: Any = None, horizon: int | None = None, model: Any = None, **options: Any) -> WhatIf:
    """One fit under two plans, `future` and `versus`. Each lies over what the sales file holds of the horizon."""
    run, reading = split_options(WhatIfOptions, options | _choice(horizon, model))
    if run.versus is None:
        raise InputError("there is no other plan to compare.", "Give one with --versus FILE, laid out as for --future.")
    unplanned = ReadOptions(**{name: value for name, value in reading.given().items() if name != "future"})
    with limit_threads(run.threads):
        fitted = fitted_model(sales, model, run, unplanned)
        return fitted.what_if(run.versus, reading.future, totalling=run, reading=reading)


def clean(sales: Any, **options: Any) -> CleanResult:
    """The history with its outliers, gaps and disruptions repaired, and the reason for each change."""
    from storecast.cleaning.faults import find_faults
    from storecast.cleaning.repair import repair

    run, reading = split_options(CleanOptions, options)
    with limit_threads(run.threads):
        panel = in_scope(panel_of(sales, reading, None), run)
        marked = with_closures(panel, 1)[0]
        faults = find_faults(marked, run.cleaning())
        return CleanResult(marked, repair(marked, faults), Detected(panel, faults.detected), panel.notes + faults.notes)


def backtest(sales: Any, models: Any = None, horizon: int | None = None, **options: Any) -> BacktestResult:
    """Score models on past cutoffs. `models` holds names, model objects, or both."""
    models = options.pop("model", models)
    run, reading = split_options(BacktestOptions, options | {"horizon": horizon})
    if run.cutoffs and "windows" in run.model_fields_set:
        raise InputError("--windows and --cutoffs both choose the cutoffs.", "Give one of them.")
    chosen = choose_models(run.model if models is None else split_commas(models), run)
    with limit_threads(run.threads):
        panel = panel_of(sales, reading, None)
        horizon = panel.calendar.facts.horizon if run.horizon is None else run.horizon
        check_horizon(len(panel), horizon)
        lengths, notes = (
            (given_cutoffs(panel, [np.datetime64(cutoff) for cutoff in run.cutoffs]), ())
            if run.cutoffs
            else rolling_cutoffs(panel, horizon, run.windows)
        )
        by = tuple(dict.fromkeys([*[LEVEL] * bool(run.totals), *(run.by or ())]))
        folds = [partial(fold, panel, length, horizon, run.min_turnover) for length in lengths]
        trials = tuple(run_trials(folds, chosen, by, run))
    return BacktestResult(
        panel, trials, by, Predictions(trials, run.quantiles), panel.notes + notes + _latest_notes(trials)
    )


def _choice(horizon: int | None, model: Any) -> dict[str, Any]:
    return {"horizon": horizon, "model": model if isinstance(model, str) else None}


def _latest_notes(trials: tuple[Trial, ...]) -> tuple[Note, ...]:
    """Each kind of note once, from the last cutoff that had it."""
    latest: dict[str, list[Note]] = {}
    for trial in sorted(trials, key=lambda each: each.cutoff):
        for kind in dict.fromkeys(note.kind for note in trial.forecast.notes):
            notes = [note for note in trial.forecast.notes if note.kind == kind]
            latest[kind] = [replace(note, message=f"at {trial.cutoff}, {note.message}") for note in notes]
    return tuple(note for notes in latest.values() for note in notes)

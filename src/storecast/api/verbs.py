"""The verbs. Each takes the options of the command of its name, as keywords."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from storecast.api.choosing import choose_models
from storecast.api.config import read_config
from storecast.api.options import BacktestOptions, CleanOptions, ForecastOptions
from storecast.cleaning.scope import large_enough
from storecast.core.atomic import check_destination
from storecast.core.closures import with_closures
from storecast.core.errors import InputError, suggest
from storecast.core.forecast import LEVEL
from storecast.core.limits import check_horizon
from storecast.core.merging import merge
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.settings import Settings, split_commas
from storecast.core.threads import limit_threads
from storecast.evaluation.backtest import Trial, run_trials
from storecast.evaluation.folds import fold, given_cutoffs, rolling_cutoffs
from storecast.hierarchy.levels import rolled_up
from storecast.hierarchy.rollup import whole_horizon
from storecast.models.fitted import FittedModel, fit
from storecast.models.loading import load
from storecast.models.registry import DEFAULT
from storecast.results.backtest import BacktestResult, Predictions
from storecast.results.cleaned import CleanResult, Detected
from storecast.results.forecast import ForecastResult
from storecast.results.inspection import Inspection
from storecast.tables.files import paths_in
from storecast.tables.options import ReadOptions
from storecast.tables.reading import read_sales, with_outside

S = TypeVar("S", bound=Settings)


def read(source: Any, **options: Any) -> Panel:
    """Sales from a file, a list of files, or a polars or pandas data frame."""
    return read_sales(source, _split(Settings, options)[1]).panel


def inspect(source: Any, **options: Any) -> Inspection:
    """How `read` takes these sales, and their gaps, zeros, negatives, repeats, and short, late and stopped series."""
    return Inspection(read_sales(source, _split(Settings, options)[1]))


def forecast(sales: Any = None, horizon: int | None = None, model: Any = None, **options: Any) -> ForecastResult:
    """Forecast a Panel, or anything that `read` takes. `model` is a name or a model object."""
    run, reading = _split(
        ForecastOptions, options | {"horizon": horizon, "model": model if isinstance(model, str) else None}
    )
    model = model or run.model
    cutoff = np.datetime64(run.cutoff) if run.cutoff else None
    if run.save:
        check_destination(run.save, paths_in(sales, reading.future, reading.events, reading.disruptions))
    with limit_threads(run.threads):
        if run.load:
            if model or run.set or not run.clean or run.cleaning().given():
                raise InputError("a saved model brings its own settings.", "Leave out either --load or those options.")
            fitted: Any = _resume(run.load, sales, reading, cutoff, run)
            chosen, panel = fitted.model, fitted.panel
        else:
            (chosen,) = choose_models([model or DEFAULT], run).values()
            panel = _in_scope(_panel(sales, reading, cutoff), run)
            for grouping in run.groupings():
                panel.labels.grouped(grouping)  # a misspelt label fails before the long work
            fitted = chosen.fit(panel, _horizon(panel, run))
        result = rolled_up(fitted.forecast(), panel, chosen, run)
        if run.save:
            fitted.save(run.save)
    return ForecastResult(result.model, result.labels, result.dates, result.distribution, result.notes, run.quantiles)


def clean(sales: Any, **options: Any) -> CleanResult:
    """The history with its outliers, gaps and disruptions repaired, and the reason for each change."""
    from storecast.cleaning.faults import find_faults
    from storecast.cleaning.repair import repair

    run, reading = _split(CleanOptions, options)
    with limit_threads(run.threads):
        panel = _in_scope(_panel(sales, reading, None), run)
        marked = with_closures(panel, 1)[0]
        faults = find_faults(marked, run.cleaning())
        return CleanResult(marked, repair(marked, faults), Detected(panel, faults.detected), panel.notes + faults.notes)


def backtest(sales: Any, models: Any = None, horizon: int | None = None, **options: Any) -> BacktestResult:
    """Score models on past cutoffs. `models` holds names, model objects, or both."""
    models = options.pop("model", models)
    run, reading = _split(BacktestOptions, options | {"horizon": horizon})
    if run.cutoffs and "windows" in run.model_fields_set:
        raise InputError("--windows and --cutoffs both choose the cutoffs.", "Give one of them.")
    chosen = choose_models(run.model if models is None else split_commas(models), run)
    with limit_threads(run.threads):
        panel = _panel(sales, reading, None)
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
    return BacktestResult(trials, by, Predictions(trials, run.quantiles), panel.notes + notes + _latest_notes(trials))


def _split(kind: type[S], options: dict[str, Any]) -> tuple[S, ReadOptions]:
    names = [*kind.model_fields, *ReadOptions.model_fields, "config"]
    if unknown := next((name for name in options if name not in names), None):
        raise InputError(f"there is no option called {unknown}.", suggest(unknown, names))
    given = {name: value for name, value in options.items() if value is not None}
    given = read_config(given.pop("config", None), names) | given
    own = {name: given.pop(name) for name in kind.model_fields if name in given}
    return kind(**own), ReadOptions(**given)


def _panel(sales: Any, reading: ReadOptions, cutoff: np.datetime64 | None) -> Panel:
    if not isinstance(sales, Panel):
        return read_sales(sales, reading, cutoff).panel
    if late := sorted(reading.model_fields_set - {"future", "events", "disruptions", "step", "week_dates", "start"}):
        raise InputError(f"these sales have been read already, so {late[0]} comes too late.", "Give it to read().")
    return with_outside(sales, reading, cutoff)


def _in_scope(panel: Panel, run: CleanOptions) -> Panel:
    if run.min_turnover is None:
        return panel
    kept, notes = large_enough(panel, run.min_turnover)
    return panel.take(np.flatnonzero(kept)).noting(*notes)


def _horizon(panel: Panel, run: ForecastOptions, usual: int | None = None) -> int:
    """As asked, and on to the end of the last period of --per if the plans reach that far."""
    horizon = (usual or panel.calendar.facts.horizon) if run.horizon is None else run.horizon
    check_horizon(len(panel), horizon)
    whole = whole_horizon(panel, horizon, run)
    ends = (each.window(panel.periods + whole - 1, panel.periods + whole) for each in panel.influencers)
    if all(not np.isnan(values).all() for values in ends):
        return whole
    return whole if whole == whole_horizon(panel, 1, run) else horizon  # one period has to be whole


def _resume(
    path: Path, sales: Any, reading: ReadOptions, cutoff: np.datetime64 | None, run: ForecastOptions
) -> FittedModel:
    fitted = load(path)
    known = fitted.panel
    if cutoff is not None and known.calendar.periods_until(cutoff) < known.periods:
        raise InputError(f"{path} has learnt from sales after the cutoff {cutoff}.", "Leave out --load or --cutoff.")
    if isinstance(sales, Panel):
        panel = merge(known, _panel(sales, reading, cutoff))
    elif sales is None or (isinstance(sales, tuple | list) and not sales):
        panel = _panel(known, reading, cutoff) if reading.model_fields_set else known
    else:
        panel = merge(known, read_sales(sales, reading, cutoff, known).panel)
    panel = _in_scope(panel, run)
    horizon = _horizon(panel, run, fitted.horizon)
    return fitted if panel is known and horizon == fitted.horizon else fit(fitted.model, panel, horizon, fitted.learnt)


def _latest_notes(trials: tuple[Trial, ...]) -> tuple[Note, ...]:
    """Each kind of note once, from the last cutoff that had it."""
    latest: dict[str, list[Note]] = {}
    for trial in sorted(trials, key=lambda each: each.cutoff):
        for kind in dict.fromkeys(note.kind for note in trial.forecast.notes):
            notes = [note for note in trial.forecast.notes if note.kind == kind]
            latest[kind] = [replace(note, message=f"at {trial.cutoff}, {note.message}") for note in notes]
    return tuple(note for notes in latest.values() for note in notes)

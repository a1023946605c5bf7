"""The verbs. Each takes the options of the command of its name, as keywords."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from storecast.api.choosing import choose_models
from storecast.api.config import read_config
from storecast.api.options import BacktestOptions, ForecastOptions
from storecast.core.atomic import check_destination
from storecast.core.errors import InputError, suggest
from storecast.core.limits import check_horizon
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.settings import Settings, split_commas
from storecast.core.threads import limit_threads
from storecast.evaluation.backtest import Trial, run_trials
from storecast.evaluation.folds import given_cutoffs, rolling_cutoffs
from storecast.models.fitted import FittedModel
from storecast.models.loading import load
from storecast.models.registry import DEFAULT
from storecast.results.backtest import BacktestResult, Predictions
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
            if model or run.set:
                raise InputError("a saved model brings its own settings.", "Leave out --model and --set, or --load.")
            fitted: Any = _resume(run.load, sales, reading, cutoff, run.horizon)
        else:
            (chosen,) = choose_models([model or DEFAULT], run.set or ()).values()
            panel = _panel(sales, reading, cutoff)
            fitted = chosen.fit(panel, panel.calendar.facts.horizon if run.horizon is None else run.horizon)
        result = fitted.forecast()
        if run.save:
            fitted.save(run.save)
    return ForecastResult(result.model, result.labels, result.dates, result.distribution, result.notes, run.quantiles)


def backtest(sales: Any, models: Any = None, horizon: int | None = None, **options: Any) -> BacktestResult:
    """Score models on past cutoffs. `models` holds names, model objects, or both."""
    models = options.pop("model", models)
    run, reading = _split(BacktestOptions, options | {"horizon": horizon})
    if run.cutoffs and "windows" in run.model_fields_set:
        raise InputError("--windows and --cutoffs both choose the cutoffs.", "Give one of them.")
    chosen = choose_models(run.model if models is None else split_commas(models), run.set or ())
    with limit_threads(run.threads):
        panel = _panel(sales, reading, None)
        horizon = panel.calendar.facts.horizon if run.horizon is None else run.horizon
        check_horizon(len(panel), horizon)
        lengths, notes = (
            (given_cutoffs(panel, [np.datetime64(cutoff) for cutoff in run.cutoffs]), ())
            if run.cutoffs
            else rolling_cutoffs(panel, horizon, run.windows)
        )
        by = tuple(dict.fromkeys(run.by or ()))
        trials = tuple(run_trials(panel, chosen, horizon, lengths, by))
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
    if late := sorted(reading.model_fields_set - {"future", "events", "disruptions", "step", "week_dates"}):
        raise InputError(f"these sales have been read already, so {late[0]} comes too late.", "Give it to read().")
    return with_outside(sales, reading, cutoff)


def _resume(
    path: Path, sales: Any, reading: ReadOptions, cutoff: np.datetime64 | None, horizon: int | None
) -> FittedModel:
    fitted = load(path)
    known = fitted.panel
    if cutoff is not None and known.calendar.periods_until(cutoff) < known.periods:
        raise InputError(f"{path} has learnt from sales after the cutoff {cutoff}.", "Leave out --load or --cutoff.")
    if sales is None or (isinstance(sales, tuple | list) and not sales):
        if horizon in (None, fitted.horizon) and not reading.model_fields_set:
            return fitted
        sales = known
    return fitted.update(
        _panel(sales, reading, cutoff) if isinstance(sales, Panel) else read_sales(sales, reading, cutoff, known).panel,
        horizon,
    )


def _latest_notes(trials: tuple[Trial, ...]) -> tuple[Note, ...]:
    """Each kind of note once, from the last cutoff that had it."""
    latest: dict[str, list[Note]] = {}
    for trial in sorted(trials, key=lambda each: each.cutoff):
        for kind in dict.fromkeys(note.kind for note in trial.forecast.notes):
            notes = [note for note in trial.forecast.notes if note.kind == kind]
            latest[kind] = [replace(note, message=f"at {trial.cutoff}, {note.message}") for note in notes]
    return tuple(note for notes in latest.values() for note in notes)

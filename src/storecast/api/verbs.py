"""The verbs. Each takes the options of the command of its name, as keywords."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar, overload

from storecast.api.backtesting import latest_notes, scored_by, windows_of
from storecast.api.choosing import choose_models
from storecast.api.fitting import fitted_model
from storecast.api.inputs import check_outputs, split_options
from storecast.api.options import BacktestOptions, ExplainOptions, ForecastOptions, RepairOptions, WhatIfOptions
from storecast.core.errors import InputError
from storecast.core.panel import Panel
from storecast.core.settings import Settings, split_commas
from storecast.core.threads import limit_threads
from storecast.evaluation.backtest import run_trials
from storecast.evaluation.folds import fold
from storecast.results.backtest import BacktestResult, Predictions
from storecast.results.cleaned import CleanResult
from storecast.results.difference import WhatIf
from storecast.results.explained import ExplanationResult
from storecast.results.forecast import ForecastResult
from storecast.results.inspection import Inspection
from storecast.results.parted import PartedResult
from storecast.results.tabular import Tabular
from storecast.tables.options import ReadOptions
from storecast.tables.reading import panel_of, read_sales

T = TypeVar("T", bound=Tabular)


def read(source: Any, **options: Any) -> Panel:
    """Sales from a file, a list of files, or a polars or pandas data frame."""
    return read_sales(source, split_options(Settings, options)[1]).panel


def inspect(source: Any, **options: Any) -> Inspection:
    """How `read` takes these sales, and their gaps, zeros, negatives, repeats, and short, late and stopped series."""
    return Inspection(read_sales(source, split_options(Settings, options)[1]))


@overload
def forecast(
    sales: Any = None, horizon: Any = None, model: Any = None, *, partition_by: None = None, **options: Any
) -> ForecastResult: ...
@overload
def forecast(
    sales: Any = None, horizon: Any = None, model: Any = None, *, partition_by: Sequence[str], **options: Any
) -> PartedResult: ...
def forecast(
    sales: Any = None,
    horizon: int | None = None,
    model: Any = None,
    *,
    client: Any = None,
    out: Any = None,
    **options: Any,
) -> Any:
    """Forecast a Panel, or anything that `read` takes. `model` is a name or a model object.

    The result is a `ForecastResult`, or with `partition_by` a table. `client` is Dask's, and `out` a file to write.
    """
    run, reading = split_options(ForecastOptions, options | _choice(horizon, model))
    if run.partition_by or run.cluster or client:
        from storecast.api import parted_verbs

        return parted_verbs.forecast(sales, model, run, reading, client, out)
    check_outputs(sales, reading, run.save, out)
    with limit_threads(run.threads):
        fitted = fitted_model(sales, model, run, reading)
        result = fitted.forecast(quantiles=run.quantiles).totalled(run)
        if run.save:
            fitted.save(run.save)
        return _written(result, out)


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


@overload
def clean(sales: Any, *, partition_by: None = None, **options: Any) -> CleanResult: ...
@overload
def clean(sales: Any, *, partition_by: Sequence[str], **options: Any) -> PartedResult: ...
def clean(sales: Any, *, client: Any = None, out: Any = None, **options: Any) -> Any:
    """The history with its outliers, gaps and disruptions repaired, and the reason for each change."""
    from storecast.api.cleaning import cleaned

    run, reading = split_options(RepairOptions, options)
    if run.partition_by or run.cluster or client:
        from storecast.api import parted_verbs

        return parted_verbs.clean(sales, run, reading, client, out)
    check_outputs(sales, reading, out)
    with limit_threads(run.threads):
        return _written(cleaned(panel_of(sales, reading, None), run), out)


@overload
def backtest(
    sales: Any, models: Any = None, horizon: Any = None, *, partition_by: None = None, **options: Any
) -> BacktestResult: ...
@overload
def backtest(
    sales: Any, models: Any = None, horizon: Any = None, *, partition_by: Sequence[str], **options: Any
) -> PartedResult: ...
def backtest(
    sales: Any,
    models: Any = None,
    horizon: int | None = None,
    *,
    client: Any = None,
    out: Any = None,
    predictions: Any = None,
    **options: Any,
) -> Any:
    """Score models on past cutoffs. `models` holds names, model objects, or both."""
    models = options.pop("model", models)
    run, reading = split_options(BacktestOptions, options | {"horizon": horizon})
    if run.cutoffs and "windows" in run.model_fields_set:
        raise InputError("--windows and --cutoffs both choose the cutoffs.", "Give one of them.")
    chosen = choose_models(run.model if models is None else split_commas(models), run)
    if run.partition_by or run.cluster or client:
        from storecast.api import parted_backtest

        return parted_backtest.backtest(sales, chosen, run, reading, client, out, predictions)
    check_outputs(sales, reading, out, predictions)
    with limit_threads(run.threads):
        panel, by = panel_of(sales, reading, None), scored_by(run)
        lengths, horizon, notes = windows_of(panel, run)
        folds = [partial(fold, panel, length, horizon, run.min_turnover) for length in lengths]
        trials = tuple(run_trials(folds, chosen, by, run))
        notes = panel.notes + notes + latest_notes((trial.cutoff, trial.forecast.notes) for trial in trials)
        predicted = _written(Predictions(trials, run.quantiles), predictions)
        return _written(BacktestResult(panel, trials, by, predicted, notes), out)


def _choice(horizon: int | None, model: Any) -> dict[str, Any]:
    return {"horizon": horizon, "model": model if isinstance(model, str) else None}


def _written(result: T, out: Any) -> T:
    if out is not None:
        result.write(out)
    return result

"""From what a user names to the models that run."""

from collections.abc import Sequence
from typing import Any

from storecast.api.inputs import S
from storecast.api.options import FitOptions
from storecast.core.errors import InputError, suggest
from storecast.core.protocols import Model
from storecast.core.settings import DEFAULT_WORD, Settings
from storecast.models.registry import model_class


def choose_models(wanted: Sequence[Any], run: FitOptions) -> dict[str, Model]:
    """Names or model objects, under distinct names. Each `name=value` goes to every model that has that setting."""
    if not wanted:
        raise InputError("no model is named.", "`storecast models` lists them.")
    settings = dict(assignment.split("=", 1) for assignment in run.set or ())
    known: dict[str, None] = {}
    models: dict[str, Model] = {}
    for each in wanted:
        model = model_class(each)() if isinstance(each, str) else each
        if isinstance(model, type) or not hasattr(model, "fit"):
            raise InputError(f"{each!r} is not a model.", "Give a name, or an object such as models.Structural().")
        if isinstance(model, Settings):
            known |= dict.fromkeys(fields := type(model).model_fields)
            changes: dict[str, Any] = {name: value for name, value in settings.items() if name in fields}
            if "seed" in fields and "seed" in run.model_fields_set:
                changes = {"seed": run.seed} | changes
            if "cleaning" in fields and (not run.clean or run.cleaning().given()):
                changes["cleaning"] = run.cleaning() if run.clean else None
            if changes:
                model = changed(model, changes)
        name = stem = getattr(model, "name", type(model).__name__)
        while name in models:
            name = f"{stem}-{sum(taken.startswith(stem) for taken in models) + 1}"
        models[name] = model
    if unknown := next((name for name in settings if name not in known), None):
        raise InputError(f"{unknown} is no setting of {' or '.join(models)}.", suggest(unknown, known))
    return models


def changed(model: S, changes: dict[str, Any]) -> S:
    """With these settings, which may be texts as --set takes them."""
    fields = type(model).model_fields
    values = {name: fields[name].default if value == DEFAULT_WORD else value for name, value in changes.items()}
    return type(model)(**dict(model) | values)


def choose_first(wanted: Any, run: FitOptions) -> Model:
    """One storecast.toml may list the models to backtest, with their settings. Other verbs take the first."""
    return next(iter(choose_models(wanted if isinstance(wanted, list) else [wanted], run).values()))

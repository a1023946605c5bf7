"""The names of the models. A model's module is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from storecast.core.errors import InputError, suggest

if TYPE_CHECKING:
    from storecast.models.base import Model

DEFAULT = "auto"
MODELS = {
    "auto": "storecast.models.auto.model:Auto",
    "structural": "storecast.models.structural.model:Structural",
    "structural-mcmc": "storecast.models.structural.model:StructuralMCMC",
    "explainable": "storecast.models.explainable:Explainable",
    "decomposition": "storecast.models.decomposition.model:Decomposition",
    "smoothing": "storecast.models.smoothing.model:Smoothing",
    "boosted": "storecast.models.boosted.model:Boosted",
    "theta": "storecast.models.theta:Theta",
    "intermittent": "storecast.models.intermittent:Intermittent",
    "deepar": "storecast.models.deep.model:DeepAR",
    "lstm": "storecast.models.deep.model:LSTM",
    "chronos": "storecast.models.chronos.model:Chronos",
    "top-down": "storecast.models.top_down:TopDown",
    "arima": "storecast.models.classics:Arima",
    "garch": "storecast.models.classics:Garch",
    "seasonal-naive": "storecast.models.seasonal_naive:SeasonalNaive",
}


def model_class(name: str) -> "type[Model]":
    if name not in MODELS:
        raise InputError(f"there is no model called {name}.", suggest(name, MODELS))
    found: type[Model] = resolve_name(MODELS[name])
    return found


def registered_name(kind: type) -> str | None:
    home = f"{kind.__module__}:{kind.__qualname__}"
    return next((name for name in MODELS if MODELS[name] == home), None)

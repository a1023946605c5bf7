"""Sales forecasts for every store and department of a chain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from storecast.core.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from storecast import models as models
    from storecast.api.comparing import compare as compare
    from storecast.api.simulation import simulate as simulate
    from storecast.api.tuning import tune as tune
    from storecast.api.verbs import backtest as backtest
    from storecast.api.verbs import clean as clean
    from storecast.api.verbs import explain as explain
    from storecast.api.verbs import forecast as forecast
    from storecast.api.verbs import inspect as inspect
    from storecast.api.verbs import read as read
    from storecast.api.verbs import what_if as what_if
    from storecast.cleaning.settings import Cleaning as Cleaning
    from storecast.core.errors import InputError as InputError
    from storecast.core.panel import Panel as Panel
    from storecast.core.settings import Search as Search
    from storecast.models.base import Learnt as Learnt
    from storecast.models.base import Model as Model
    from storecast.models.base import Normal as Normal
    from storecast.models.loading import load as load
    from storecast.workspace.workspace import Workspace as Workspace

# Names load on first use, so that `storecast --help` does not wait for NumPy, Numba and Polars.
_HOMES = {
    "simulate": "api.simulation",
    "backtest": "api.verbs",
    "compare": "api.comparing",
    "tune": "api.tuning",
    "forecast": "api.verbs",
    "explain": "api.verbs",
    "what_if": "api.verbs",
    "inspect": "api.verbs",
    "clean": "api.verbs",
    "Cleaning": "cleaning.settings",
    "read": "api.verbs",
    "InputError": "core.errors",
    "Panel": "core.panel",
    "Search": "core.settings",
    "Learnt": "models.base",
    "Model": "models.base",
    "Normal": "models.base",
    "load": "models.loading",
    "Workspace": "workspace.workspace",
}


def __getattr__(name: str) -> Any:
    if name == "models":
        return import_module("storecast.models")
    if name in _HOMES:
        return getattr(import_module(f"storecast.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'storecast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return ["models", *_HOMES]

"""The models. `storecast.models.Structural` and the like load on first use."""

from typing import TYPE_CHECKING, Any

from storecast.models.registry import MODELS, model_class

if TYPE_CHECKING:
    from storecast.models.auto.model import Auto as Auto
    from storecast.models.boosted.model import Boosted as Boosted
    from storecast.models.chronos.model import Chronos as Chronos
    from storecast.models.classics import Arima as Arima
    from storecast.models.classics import Garch as Garch
    from storecast.models.decomposition.model import Decomposition as Decomposition
    from storecast.models.deep.model import LSTM as LSTM
    from storecast.models.deep.model import DeepAR as DeepAR
    from storecast.models.explainable import Explainable as Explainable
    from storecast.models.intermittent import Intermittent as Intermittent
    from storecast.models.seasonal_naive import SeasonalNaive as SeasonalNaive
    from storecast.models.smoothing.model import Smoothing as Smoothing
    from storecast.models.structural.model import Structural as Structural
    from storecast.models.structural.model import StructuralMCMC as StructuralMCMC
    from storecast.models.theta import Theta as Theta
    from storecast.models.top_down import TopDown as TopDown

_NAMES = {home.rpartition(":")[2]: name for name, home in MODELS.items()}


def __getattr__(attribute: str) -> Any:
    if attribute not in _NAMES:
        raise AttributeError(f"module 'storecast.models' has no attribute {attribute!r}")
    return model_class(_NAMES[attribute])


def __dir__() -> list[str]:
    return list(_NAMES)

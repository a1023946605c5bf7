"""What a model is made of: its settings, and what it learns from a panel."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from storecast.cleaning.settings import Cleaning
from storecast.core.account import Account
from storecast.core.arrays import Floats, PerSeries, Rows
from storecast.core.distributions import Dependence, Prediction
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.settings import Settings, written_value
from storecast.core.workings import Draws
from storecast.models.registry import registered_name

if TYPE_CHECKING:
    from storecast.models.fitted import FittedModel


@dataclass(frozen=True, eq=False)
class Learnt(PerSeries, ABC):
    """What a model keeps of a fit: a frozen dataclass of arrays, which can be saved as it is."""

    @abstractmethod
    def predict(self, panel: Panel) -> Prediction:
        """The horizon, under the values ahead of the panel's influencers."""

    @property
    def notes(self) -> tuple[Note, ...]:
        return ()

    def account(self, panel: Panel) -> Account | None:
        """The model's own components, if it has any. What cleaning set aside is NaN in the panel."""
        return None

    def draws(self, panel: Panel, count: int, seed: int) -> dict[str, Draws]:
        """From the posterior of the panel's one series, by each method, if the model has one."""
        return {}


@dataclass(frozen=True, eq=False)
class Normal(Learnt):
    """A mean and a standard deviation for each series and date: all that a simple model has to learn."""

    mean: Floats  # (series, horizon)
    spread: Floats  # (series, horizon)
    dependence: Dependence | None = None

    @property
    def whole(self) -> None:
        return None

    def predict(self, panel: Panel) -> Prediction:
        return self

    def at(self, rows: Rows, scores: Floats) -> Floats:
        return self.mean[rows, :, None] + self.spread[rows, :, None] * scores


class Model(Settings, ABC):
    """A model's settings. A subclass declares its fields, and implements `learn`."""

    cleaning: Cleaning | None = Cleaning()  # None leaves the history as it is
    # Whether `learn` would sooner have NaN than an estimate, for outliers, gaps and disruptions.
    takes_gaps: ClassVar[bool] = False

    @property
    def cleans(self) -> bool:
        return self.cleaning is not None

    @property
    def name(self) -> str:
        return registered_name(type(self)) or type(self).__name__

    @property
    def inner(self) -> "Model | None":
        """The model that this one wraps, whose `Learnt` its own holds."""
        return None

    @property
    def extras(self) -> tuple[str, ...]:
        """Those of the package that it needs."""
        return self.inner.extras if self.inner else ()

    @property
    def brief(self) -> "Model":
        """The model as a report tries it on earlier dates: without any search of its own that would take long."""
        return self

    def assignments(self) -> list[str]:
        """The settings that are not the defaults, as --set takes them."""
        fields = type(self).model_fields
        own = {name: value for name, value in self if name != "cleaning" and value != fields[name].default}
        return [f"{name}={written_value(value)}" for name, value in own.items()]

    @abstractmethod
    def learn(self, panel: Panel, horizon: int) -> Learnt:
        """Learn from series that are long enough, vary and still sell. Closed periods are NaN."""

    def relearn(self, panel: Panel, horizon: int, earlier: Any) -> Learnt:
        """Learn from more sales. A model that pools overrides this, to keep what it pooled in `earlier`.

        That has a row for each series of the panel, which is its own wherever `panel.unchanged` is above 0.
        """
        return self.learn(panel, horizon)

    def fit(self, panel: Panel, horizon: int | None = None) -> "FittedModel":
        from storecast.models.fitted import fit

        return fit(self, panel, horizon)

"""What a backtest or a combinator needs of a model."""

from typing import Protocol, Self

from storecast.core.arrays import Rows
from storecast.core.forecast import Forecast
from storecast.core.panel import Panel


class Fitted(Protocol):
    def forecast(self) -> Forecast:
        """The horizon, under what the panel knew of it."""

    def take(self, rows: Rows) -> Self:
        """The same fit, for some of its series."""

    def update(self, sales: Panel) -> Self:
        """The fit after new or corrected sales, with what was pooled left as it is."""


class Model(Protocol):
    @property
    def name(self) -> str: ...

    def fit(self, panel: Panel, horizon: int) -> Fitted: ...

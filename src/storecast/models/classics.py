"""ARIMA by statsmodels and GARCH by arch, one series at a time."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from storecast.core.arrays import Floats, known_mean, last_true
from storecast.core.distributions import SHOCKS, Dependence, standardised_shocks
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.progress import collect
from storecast.core.settings import Search, split_commas
from storecast.core.threads import limit_threads
from storecast.models.base import Learnt, Model
from storecast.models.baseline.factors import Factors
from storecast.models.unscaling import ScaledNormal

LONGEST = 2000  # periods
ORDERS = ((0, 0), (1, 0), (0, 1), (1, 1), (2, 1))  # p and q
Order = Annotated[int, Field(ge=0, le=10)]


@dataclass(frozen=True, eq=False)
class LearntClassic(Learnt):
    factors: Factors
    level: Floats  # (series, horizon), without the factors
    spread: Floats  # likewise
    dependence: Dependence
    told: tuple[Note, ...]

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.told

    def predict(self, panel: Panel) -> ScaledNormal:
        ahead = self.factors.ahead(panel)
        return self.factors.prediction(self.level * ahead, self.spread * ahead, self.dependence)


class Classic(Model):
    plain: bool = Field(
        default=False, description="Model the sales as they are, with season, holidays and influencers left in."
    )
    takes_gaps: ClassVar[bool] = True

    @property
    def extras(self) -> tuple[str, ...]:
        return ("baselines",)

    @abstractmethod
    def one(self, y: Floats, horizon: int) -> tuple[Floats, Floats]:
        """The mean and the variance. `y` has mean 0 and variance 1, and NaN only between its ends."""

    def learn(self, panel: Panel, horizon: int) -> LearntClassic:
        return self.relearn(panel, horizon, None)

    def relearn(self, panel: Panel, horizon: int, earlier: LearntClassic | None) -> LearntClassic:
        from storecast.models.baseline.fitting import bare_baseline, fit_baseline

        blend = earlier.factors.blend if earlier else None
        baseline = bare_baseline(panel, horizon) if self.plain else fit_baseline(panel, horizon, blend)
        failed, moves = np.zeros(len(panel), bool), np.empty((len(panel), min(SHOCKS, panel.periods - 1)))

        def of_series(row: int) -> Floats:
            history = baseline.history(slice(row, row + 1))
            adjusted = history.y / np.maximum(history.exposure, 1e-9)
            stop, moves[row] = last_true(~np.isnan(adjusted))[0] + 1, np.diff(adjusted[0, -SHOCKS - 1 :])
            y = adjusted[0, max(stop - LONGEST, 0) : stop]
            y = y[(~np.isnan(y)).argmax() :]
            centre, size, steps = np.nanmean(y), np.nanstd(y) + 1e-9, int(panel.periods - stop + horizon)
            # Rounded, so that the optimiser's path does not turn on the last bits.
            found = self._tried(np.round((y - centre) / size, 4), steps)
            failed[row] = found is None
            mean, variance = found or (np.zeros(steps), np.ones(steps))
            return np.stack([centre + size * mean, size * np.sqrt(variance)])[:, -horizon:]

        import_module("scipy.optimize")  # with its own BLAS, whose threads would change the optimiser's path
        with limit_threads(1):
            level, spread = np.stack(collect(map(of_series, range(len(panel))), len(panel), "Fitting"), axis=1)
        persistence = 1 - 0.8 * (spread.min(axis=1, keepdims=True) / spread) ** 2
        shocks = standardised_shocks(moves - known_mean(moves, 0)[:, None])
        notes = panel.labels.note("no_fit", failed, f"{self.name} found no stable fit, so the level is the average")
        return LearntClassic(
            baseline.factors, level.clip(0), spread, Dependence(shocks, persistence.astype(np.float32)), notes
        )

    def _tried(self, y: Floats, horizon: int) -> tuple[Floats, Floats] | None:
        with warnings.catch_warnings(record=True):  # of starting values and slow convergence, for series after series
            warnings.simplefilter("ignore")
            try:
                mean, variance = self.one(y, horizon)
            except (ValueError, IndexError, OverflowError, ZeroDivisionError):
                return None
        sane = (np.abs(mean) < 100).all() and ((variance > 0) & (variance < 1e6)).all()
        return (mean, variance) if sane else None


class Arima(Classic):
    """ARIMA, on sales adjusted for season, holidays and influencers. Needs [baselines]."""

    order: Annotated[
        tuple[Order, Annotated[int, Field(ge=0, le=2)], Order] | None,
        BeforeValidator(split_commas),
        Search(choices=(None, (0, 1, 1), (1, 1, 1), (1, 0, 1), (2, 1, 2))),
    ] = Field(default=None, description="p,d,q. By default d is chosen by the KPSS test, and p and q by AICc.")

    def one(self, y: Floats, horizon: int) -> tuple[Floats, Floats]:
        from statsmodels.tsa.statespace.sarimax import SARIMAX
        from statsmodels.tsa.stattools import kpss

        def fitted(order: tuple[int, ...]) -> Any:
            model = SARIMAX(y, order=order, concentrate_scale=True)
            return model.fit(disp=False, cov_type="none") if model.k_params else model.filter([])

        d = self.order[1] if self.order else int(kpss(y[~np.isnan(y)], nlags="legacy" if len(y) > 30 else 1)[1] < 0.05)
        if self.order and np.isfinite(y).sum() < 2 * sum(self.order):
            raise ValueError("too few values for this order")
        fits = map(fitted, [self.order] if self.order else [(p, d, q) for p, q in ORDERS])
        forecast = min(fits, key=lambda fit: np.nan_to_num(fit.aicc, nan=np.inf)).get_forecast(horizon)
        return forecast.predicted_mean, forecast.var_pred_mean


class Garch(Classic):
    """An autoregression with GARCH errors, on sales adjusted as for arima. Needs [baselines]."""

    order: Annotated[
        tuple[Annotated[int, Field(ge=1, le=10)], Order],
        BeforeValidator(split_commas),
        Search(choices=((1, 0), (1, 1), (2, 1))),
    ] = Field(default=(1, 1), description="The lags of the squared errors, and of the variance.")
    lags: Annotated[int, Search(0, 14)] = Field(default=1, ge=0, le=400, description="Of the autoregression.")

    def one(self, y: Floats, horizon: int) -> tuple[Floats, Floats]:
        from arch import arch_model

        p, q = self.order
        model = arch_model(y[~np.isnan(y)], mean="ar", lags=self.lags, p=p, q=q, rescale=False)
        forecast = model.fit(disp="off", show_warning=False).forecast(horizon=horizon)
        return forecast.mean.to_numpy()[-1], forecast.variance.to_numpy()[-1]

"""What exponential smoothing keeps of a fit."""

from dataclasses import dataclass

import numpy as np

from storecast.core.account import TREND, Account, cycle_name, shared_out
from storecast.core.arrays import Floats, Ints
from storecast.core.distributions import Dependence
from storecast.core.panel import Panel
from storecast.models.base import Learnt
from storecast.models.baseline.lifting import MOST_LOG, lifted
from storecast.models.frame import Frame
from storecast.models.unscaling import ScaledNormal

FAMILY_NAMES = ("simple", "double", "triple")


@dataclass(frozen=True, eq=False)
class Season:
    cycle: str
    unit: str
    slots: Ints  # (periods + horizon,)
    period: int


@dataclass(frozen=True, eq=False)
class LearntSmoothing(Learnt):
    """Sales are in multiples of each series' size."""

    frame: Frame
    season: Season
    seasons: Ints  # (series,): none, additive or multiplicative
    starts: Floats  # (series, rows of a state): the parameters, and the states before the first sale
    firsts: Ints  # (series,): the period of that
    coefficients: Floats  # (series, the frame's columns), in logs
    doubts: Floats  # likewise
    fixed: Floats  # (series, horizon): the log factor of holidays and events
    trend: Floats  # (series, horizon)
    seasonal: Floats  # (series, horizon): what the season adds
    spread: Floats  # (series, horizon)
    dependence: Dependence

    def predict(self, panel: Panel) -> ScaledNormal:
        return self.frame.prediction(*self.moments(panel), self.dependence)

    def moments(self, panel: Panel) -> tuple[Floats, Floats]:
        lift = np.exp((self.fixed + self.frame.planned(panel, self.coefficients)).clip(-MOST_LOG, MOST_LOG))
        return (self.trend + self.seasonal) * lift, self.spread * lift

    def shapes(self) -> list[tuple[str, tuple[str, ...], int]]:
        """Each series' family, cycles and order, for a leaderboard."""
        from storecast.models.smoothing.recursion import PHI

        cycles = (cycle_name(self.season.cycle, self.season.unit),)
        families = np.where(self.seasons > 0, 2, self.starts[:, PHI] > 0).tolist()
        return [(FAMILY_NAMES[family], cycles * (family == 2), 0) for family in families]

    def account(self, panel: Panel) -> Account:
        from storecast.models.smoothing.recursion import replay

        frame, size = self.frame, self.frame.scale.size[:, None]
        columns, origins = frame.columns(panel), np.tile(np.arange(frame.periods), (len(panel), 1))
        bare = frame.relative(panel) / lifted(self.coefficients, columns)[:, : frame.periods]
        past = replay(bare, self.season.slots, self.starts, self.firsts, self.seasons, origins, 1)[..., 0]
        trend, seasonal = size * np.concatenate([past, [self.trend, self.seasonal]], axis=2)
        terms = frame.terms(self.coefficients, columns)
        total = np.abs(np.sum(list(terms.values()), axis=0))
        terms = {name: term / np.maximum(total / MOST_LOG, 1) for name, term in terms.items()}
        parts = {TREND: trend, self.season.cycle: seasonal} | shared_out(trend + seasonal, terms)
        flags = np.zeros(self.coefficients.shape[1], bool)
        flags[: len(frame.effects.kinds)] = [effect.flag for effect in frame.effects.kinds]
        shares = np.where(flags, np.expm1(self.coefficients), self.coefficients)
        gains = frame.gains(shares, self.doubts * (1 + flags * shares))
        return Account(parts, {name: trend * np.expm1(term) for name, term in terms.items()}, gains, self._methods())

    def _methods(self) -> list[str]:
        from storecast.models.smoothing.recursion import ALPHA

        seasons = ("", ", with a season that adds", ", with a season that multiplies")
        return [
            f"The model is {family} exponential smoothing{seasons[season]}: "
            f"each new value moves the level {alpha:.0%} of the way toward it."
            for (family, _, _), season, alpha in zip(self.shapes(), self.seasons, self.starts[:, ALPHA], strict=True)
        ]

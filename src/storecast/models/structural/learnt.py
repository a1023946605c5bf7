"""What the structural model keeps of a fit, and the forecast that follows from it."""

from dataclasses import dataclass

import numpy as np

from storecast.core.account import Account
from storecast.core.arrays import Floats, Ints, einsum
from storecast.core.distributions import Dependence
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.workings import Draws
from storecast.models.base import Learnt
from storecast.models.effects import Effects
from storecast.models.structural.anchor import Anchor
from storecast.models.unscaling import Scale, ScaledNormal


@dataclass(frozen=True, eq=False)
class Pool:
    """The effects of each group's average series, toward which its members' are shrunk."""

    grouping: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]  # each one's country, and its values of the grouping unless it is all of it
    names: tuple[tuple[str, ...], ...]  # of each one's coefficients
    means: Floats  # (groups, coefficients)
    absorbed: Floats  # (groups,): the share of the average series' noise that its coefficients took up


NO_POOL = Pool((), (), (), np.zeros((0, 0)), np.zeros(0))


@dataclass(frozen=True, eq=False)
class LearntStructural(Learnt):
    """Everything is on the model's scale, where a small number is a share of the series' size."""

    periods: int
    changepoints: int
    harmonics: int | None
    plain: bool
    scale: Scale
    effects: Effects
    pool: Pool | None
    names: tuple[tuple[str, ...], ...]  # of the coefficients, for each country
    country: Ints  # (series,)
    coefficients: Floats  # (series, coefficients), the effects first
    effect_variance: Floats  # (series, effects)
    shifts: Ints  # (series, shifts): the first period of each new level, or 0
    knots: Floats  # (series, knots): the candidate change points, in periods, or NaN
    bends: Floats  # (series, knots): the change in slope a period
    bend_spread: Floats  # (series, knots): its standard deviation
    centre: Floats  # (series, horizon), with the planned effects at 0
    variance: Floats  # (series, horizon), likewise
    trend: Floats  # (series, horizon): that part of the centre
    dated: Floats  # (series, horizon): the part that comes from anniversaries
    cross: Floats  # (series, horizon, planned): the centre's covariance with the planned coefficients
    covariance: Floats  # (series, planned, planned)
    dependence: Dependence
    elbo: Floats  # (series, sweeps) of the first variational fit, NaN after its last sweep
    anchor: Anchor | None
    told: tuple[Note, ...] = ()

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.told

    def draws(self, panel: Panel, count: int, seed: int) -> dict[str, Draws]:
        from storecast.models.structural.drawing import draw_both

        return draw_both(self, panel, count, seed)

    def predict(self, panel: Panel) -> ScaledNormal:
        planned, stop = self.effects.planned, self.periods + self.centre.shape[1]
        plan = self.effects.columns(panel, slice(None), self.periods, stop, planned)
        centre = self.centre + einsum("sj,sjh->sh", self.coefficients[:, :planned], plan)
        moved = 2 * self.cross.transpose(0, 2, 1) + einsum("sjk,skh->sjh", self.covariance, plan)
        variance = np.maximum(self.variance + (moved * plan).sum(axis=1), 0)
        return ScaledNormal.of(self.scale, centre, np.sqrt(variance), self.dependence)

    def account(self, panel: Panel) -> Account:
        from storecast.models.structural.accounting import account

        return account(self, panel)

"""What the boosted model keeps of a fit."""

from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.distributions import Dependence
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks
from storecast.models.base import Learnt
from storecast.models.baseline.factors import Factors
from storecast.models.boosted.corrector import Corrector
from storecast.models.boosted.features import NOISE, REACH, circumstances, days_between, shut_between
from storecast.models.unscaling import ScaledNormal

BLOCK_ROWS = 20_000
LEAST_NOISE = 0.005


@dataclass(frozen=True, eq=False)
class LearntBoosted(Learnt):
    factors: Factors
    corrector: Corrector
    level: Floats  # (series,)
    state: Floats  # (series, features)
    with_opening: bool
    dependence: Dependence

    def predict(self, panel: Panel) -> ScaledNormal:
        frame, ahead = self.factors.frame, self.factors.ahead(panel)
        start, stop, horizon = frame.periods, frame.periods + frame.horizon, frame.horizon
        days = days_between(panel.calendar, start, stop)
        shut = shut_between(panel, start - REACH, stop + REACH) if self.with_opening else None

        def correct(block: slice) -> Floats:
            calendar, columns = (
                self.factors.calendar[block],
                frame.effects.columns(panel, block, start - REACH, stop + REACH),
            )
            lift = np.log(ahead[block]) - calendar.sum(axis=1, dtype=np.float64)
            known = circumstances(calendar, lift, columns, None if shut is None else shut[block], days)
            steps = np.tile(np.arange(1, horizon + 1, dtype=np.float32), len(lift))
            rows = np.column_stack(
                [steps, np.repeat(self.state[block], horizon, axis=0), known.reshape(len(known), -1).T]
            )
            return self.corrector.factors(rows).reshape(-1, horizon)

        moved = ahead * np.concatenate(map_blocks(correct, len(panel), max(BLOCK_ROWS // horizon, 1)))
        noise = (self.state[:, NOISE - 1] + LEAST_NOISE) * self.level
        spread = noise[:, None] * self.corrector.errors[:horizon] * moved**0.8
        return self.factors.prediction(self.level[:, None] * moved, spread, self.dependence)

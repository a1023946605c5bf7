"""What the boosted model keeps of a fit."""

from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.distributions import Dependence
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks
from storecast.models.base import Learnt
from storecast.models.baseline.circumstances import circumstances_ahead
from storecast.models.baseline.factors import Factors
from storecast.models.boosted.corrector import Corrector
from storecast.models.boosted.features import NOISE, with_days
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
        horizon = frame.horizon

        def correct(block: slice) -> Floats:
            known = circumstances_ahead(self.factors, panel, block, ahead[block], self.with_opening)
            known = with_days(known, panel.calendar, frame.periods)
            steps = np.tile(np.arange(1, horizon + 1, dtype=np.float32), known.shape[1])
            rows = np.column_stack(
                [steps, np.repeat(self.state[block], horizon, axis=0), known.reshape(len(known), -1).T]
            )
            return self.corrector.factors(rows).reshape(-1, horizon)

        moved = ahead * np.concatenate(map_blocks(correct, len(panel), max(BLOCK_ROWS // horizon, 1)))
        noise = (self.state[:, NOISE - 1] + LEAST_NOISE) * self.level
        spread = noise[:, None] * self.corrector.errors[:horizon] * moved**0.8
        return self.factors.prediction(self.level[:, None] * moved, spread, self.dependence)

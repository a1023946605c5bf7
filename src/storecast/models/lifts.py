"""The factors by which a series' own promotions, prices and events move it, apart from its group."""

from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats, Ints, PerSeries, divide, einsum, known_mean, sum_rows
from storecast.core.panel import Panel
from storecast.models.effects import Effects

ROUNDS, ALONE = 9, 4  # Newton steps, and those of them that are taken before the group's course is allowed for
RIDGE = 0.05
MOST_LOG = 4.0


@dataclass(frozen=True, eq=False)
class Lifts(PerSeries):
    effects: Effects
    coefficients: Floats  # (series, effects), on the log scale

    @classmethod
    def of(cls, panel: Panel, groups: Ints) -> "Lifts":
        """A quasi-Poisson regression of each series on its columns, around its group's sales without their lifts."""
        effects = Effects.of(panel)
        columns = effects.columns(panel, slice(None), 0, panel.periods)
        columns = np.concatenate([columns, np.ones((len(panel), 1, panel.periods), np.float32)], axis=1)
        relative = divide(panel.sales.clip(0), known_mean(panel.sales.clip(0), 0)[:, None])
        known, sales = ~np.isnan(relative), np.nan_to_num(relative)
        coefficients, course = np.zeros(columns.shape[:2]), known * 1.0
        for done in range(ROUNDS if effects.kinds else 0):
            lift = _lift(coefficients, columns)
            if done >= ALONE:
                sold, usual = (sum_rows(each, groups, groups.max() + 1) for each in (sales, known * lift))
                course = known * divide(sold, usual, 0)[groups]
            expected = lift * course
            slope = einsum("sjt,st->sj", columns, sales - expected) - RIDGE * coefficients
            curve = (columns * expected[:, None]) @ columns.mT + RIDGE * np.eye(columns.shape[1])
            step = np.linalg.solve(curve, slope[..., None])[..., 0]
            coefficients += step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        return cls(effects, coefficients[:, :-1])

    def between(self, panel: Panel, start: int, stop: int) -> Floats:
        return _lift(self.coefficients, self.effects.columns(panel, slice(None), start, stop))


def _lift(coefficients: Floats, columns: Floats) -> Floats:
    lift: Floats = np.exp(einsum("sj,sjt->st", coefficients, columns).clip(-MOST_LOG, MOST_LOG))
    return lift

"""Fitting the decomposition to blocks of series."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from storecast.core.arrays import Floats, Ints, Rows, einsum, last_true
from storecast.core.calendar import Calendar
from storecast.core.distributions import SHOCKS, Dependence, standardised_shocks
from storecast.models.decomposition.candidates import Candidates, candidates_of
from storecast.models.decomposition.learnt import TRENDS, Cycles, LearntDecomposition
from storecast.models.decomposition.search import DOUBTFUL_RANK, Found, search
from storecast.models.decomposition.trends import LAST
from storecast.models.frame import Frame
from storecast.models.holdout import Holdout, Trials


@dataclass(frozen=True, eq=False)
class Decomposer:
    cycles: Cycles
    trends: Ints  # those that enter

    @classmethod
    def of(cls, trend: str | None, calendar: Calendar, periods: int, horizon: int) -> "Decomposer":
        candidates, names = candidates_of(calendar, periods, horizon)
        return cls(Cycles(*candidates, names), np.flatnonzero([trend in (None, each) for each in TRENDS]))

    @property
    def entrants(self) -> tuple[tuple[str, str], ...]:
        return tuple(("decomposition", list(TRENDS.values())[trend]) for trend in self.trends)

    def trials(self, frame: Frame, y: Floats, columns: Floats, holdout: Holdout) -> Trials:
        trends, effects = np.tile(self.trends, (len(y), 1)), len(frame.effects.kinds)
        found = search(y, columns, effects, self._candidates, trends, holdout.training, holdout.origins, holdout.steps)
        ranks = found.ranks if len(self.trends) > 1 else np.zeros(trends.shape)
        return Trials(found.forecasts, ranks, found.cycles, found.orders)

    def fit(self, frame: Frame, y: Floats, columns: Floats, entrants: Ints, ranks: Floats) -> LearntDecomposition:
        """`ranks` are those that the entrants had in their trials."""
        (count, periods), trends, known = y.shape, self.trends[entrants], ~np.isnan(y)
        recent = np.arange(max(periods - SHOCKS, 1), periods + 1)
        stops, origins = np.full(count, periods), np.tile(recent, (count, 1))

        def fit_rows(rows: Rows) -> Found:
            arguments = len(frame.effects.kinds), self._candidates, trends[rows, None], stops[rows], origins[rows]
            return search(y[rows], columns[rows], *arguments, frame.horizon)

        found = fit_rows(slice(None))
        # A remainder that has begun to wander since the training is a new level, which a fluctuation would let fade.
        if len(self.trends) > 1 and len(
            moved := np.flatnonzero((found.ranks[:, 0] >= DOUBTFUL_RANK) & (ranks < DOUBTFUL_RANK))
        ):
            trends[moved] = LAST
            for whole, part in zip(found, fit_rows(moved), strict=True):
                whole[moved] = part
        coefficients, cycles, tables, weights, orders, noise, used, _, forecasts = (
            np.squeeze(cast(Any, each), 1) for each in found
        )
        planned, errors = frame.effects.planned, y[:, recent[:-1]] - forecasts[:, :-1, 0]
        plan = einsum("sj,sjh->sh", coefficients[:, 0, 2 : 2 + planned], columns[:, :planned, periods:])
        ends = np.column_stack([known.argmax(axis=1), last_true(known)])
        values = known.sum(axis=1)
        seen = (~np.isnan(errors)).sum(axis=1)
        noise = (
            (np.nansum(errors**2, axis=1) + 20 * noise) / (seen + 20) * values / np.maximum(values - used - orders, 1)
        )
        # The variance of the fluctuation grows by the squares of an error's echoes.
        echoes = np.zeros((count, frame.horizon + 3))
        echoes[:, 3] = 1
        for step in range(4, frame.horizon + 3):
            echoes[:, step] = np.vecdot(echoes[:, step - 3 : step], weights[:, ::-1])
        passing = noise[:, None] * np.cumsum(echoes[:, 3:] ** 2, axis=1)
        time = 0.5 + (np.arange(periods, periods + frame.horizon) - ends[:, 1:]) / np.maximum(np.diff(ends), 1)
        slope = coefficients[:, 1, 1] * (coefficients[:, 0, 1] != 0)
        lasting = (slope[:, None] * time) ** 2 + (noise * used / values)[:, None]
        persistence = (lasting + passing * weights.sum(axis=1, keepdims=True).clip(0, 1) ** 2) / (lasting + passing)
        return LearntDecomposition(
            frame,
            self.cycles,
            trends == LAST,
            ends,
            coefficients[:, 0],
            coefficients[:, 1],
            cycles,
            tables.astype(np.float32),
            weights,
            orders,
            forecasts[:, -1] - plan,
            np.sqrt(lasting + passing),
            Dependence(standardised_shocks(errors), persistence.astype(np.float32)),
        )

    @property
    def _candidates(self) -> Candidates:
        return Candidates(self.cycles.slots, self.cycles.sizes, self.cycles.lengths)

"""A contest for each series, and the winner fitted on all of its sales."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from storecast.core.account import Account, gathered
from storecast.core.arrays import Floats, Mask, Rows
from storecast.core.distributions import SHOCKS, Dependence
from storecast.core.panel import Panel
from storecast.models.base import Learnt
from storecast.models.decomposition.learnt import LearntDecomposition
from storecast.models.frame import Frame, by_blocks
from storecast.models.holdout import Holdout, Leaderboard, Trials, judge, tempered
from storecast.models.smoothing.learnt import FAMILY_NAMES, LearntSmoothing
from storecast.models.smoothing.model import Smoothing
from storecast.models.unscaling import ScaledNormal


@dataclass(frozen=True, eq=False)
class LearntContest(Learnt):
    frame: Frame
    board: Leaderboard
    smoothed: Mask  # (series,): whether smoothing won
    decomposition: LearntDecomposition  # of the other series
    smoothing: LearntSmoothing | None  # of those

    def take(self, rows: Rows) -> Self:
        smoothed = self.smoothed[rows]
        among = [(np.cumsum(self.smoothed == won) - 1)[rows][smoothed == won] for won in (False, True)]
        smoothing = self.smoothing and self.smoothing.take(among[1])
        return type(self)(
            self.frame.take(rows), self.board.take(rows), smoothed, self.decomposition.take(among[0]), smoothing
        )

    def predict(self, panel: Panel) -> ScaledNormal:
        mean, spread = np.empty((2, len(panel), self.frame.horizon))
        dependence = Dependence(np.empty((len(panel), SHOCKS), np.float32), np.empty(mean.shape, np.float32))
        for rows, winner in self._winners():
            mean[rows], spread[rows] = winner.moments(panel.take(rows))
            dependence.shocks[rows], dependence.persistence[rows] = (
                winner.dependence.shocks,
                winner.dependence.persistence,
            )
        return self.frame.prediction(mean, tempered(spread, self.board.miss), dependence)

    def account(self, panel: Panel) -> Account:
        return gathered(
            len(panel),
            (
                (rows, replace(won.account(panel.take(rows)), leaderboards=self.board.take(rows).entries(won.shapes())))
                for rows, won in self._winners()
            ),
        )

    def _winners(self) -> list[tuple[Any, LearntDecomposition | LearntSmoothing]]:
        pairs = (~self.smoothed, self.decomposition), (self.smoothed, self.smoothing)
        return [(np.flatnonzero(rows), winner) for rows, winner in pairs if winner and rows.any()]


def hold_contest(panel: Panel, horizon: int, trend: str | None, with_smoothing: bool) -> LearntContest:
    from storecast.models.decomposition.fitting import Decomposer
    from storecast.models.smoothing.fitting import Smoother

    decomposer = Decomposer.of(trend, panel.calendar, panel.periods, horizon)
    smoother = Smoother.of(Smoothing(), panel.calendar, panel.periods, horizon) if with_smoothing else None
    entrants = (*decomposer.entrants, *(("smoothing", family) for family in FAMILY_NAMES if smoother))
    cycle_names = tuple(name for _, name in decomposer.cycles.names)

    def fit(frame: Frame, y: Floats, columns: Floats) -> LearntContest:
        holdout = Holdout.of(y, horizon)
        trials = [each.trials(frame, y, columns, holdout) for each in (decomposer, smoother) if each]
        together = Trials(*(np.concatenate(parts, axis=1) for parts in zip(*trials, strict=True)))
        board = judge(y, holdout, together, entrants, cycle_names)
        family = board.winner - len(decomposer.entrants)
        ours, theirs = np.flatnonzero(family < 0), np.flatnonzero(family >= 0)
        return LearntContest(
            frame,
            board,
            family >= 0,
            decomposer.fit(
                frame.take(ours), y[ours], columns[ours], board.winner[ours], together.ranks[ours, board.winner[ours]]
            ),
            smoother.fit(frame.take(theirs), y[theirs], columns[theirs], family[theirs]) if smoother else None,
        )

    return by_blocks(panel, horizon, fit)

"""Any model on each group's total, shared out to its series."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from storecast.core.arrays import Floats, Ints, divide, known_mean, sum_rows
from storecast.core.distributions import SHOCKS, Dependence, standardised_shocks
from storecast.core.errors import InputError
from storecast.core.panel import Panel
from storecast.core.plans import is_flag
from storecast.core.settings import Names
from storecast.hierarchy.aggregates import aggregate, member_weights
from storecast.models.base import Learnt, Model, Normal
from storecast.models.registry import model_class

RECENT = {"hour": 672, "day": 56, "week": 10}  # periods that give a series' share now; 6 for longer steps
SEASON_BELIEF = 0.7  # how much of last year's change in a share comes again


@dataclass(frozen=True, eq=False)
class LearntTopDown(Learnt):
    totals: Learnt  # each series holds its group's, so that its own promotions apply
    shares: Floats  # (series, horizon)
    share_spread: Floats  # (series, horizon), as a part of the total
    dependence: Dependence

    def predict(self, panel: Panel) -> Normal:
        totals = self.totals.predict(panel)
        of_total = self.shares * np.diff(totals.at(slice(None), np.array([[[-1.0, 1.0]]])))[..., 0] / 2
        spread = np.hypot(of_total, totals.mean * self.share_spread)
        common = divide((of_total**2).sum(axis=1), (spread**2).sum(axis=1), 0)[:, None]
        theirs = totals.dependence or self.dependence
        shocks = np.sqrt(common) * theirs.shocks + np.sqrt(1 - common) * self.dependence.shocks
        shocks /= np.maximum(np.sqrt((shocks**2).sum(axis=1, keepdims=True)), 1)
        persistence = common * theirs.persistence + (1 - common) * self.dependence.persistence
        return Normal(
            totals.mean * self.shares, spread, Dependence(shocks.astype(np.float32), persistence.astype(np.float32))
        )


class TopDown(Model):
    """Another model on each group's total, shared out to the series by shares that follow the season."""

    model: str = Field(default="structural", description="The model for the totals.")
    by: Names | None = Field(default=None, description="The labels of the groups. By default, the most telling.")
    takes_gaps: ClassVar[bool] = True

    @property
    def inner(self) -> Model:
        if (kind := model_class(self.model)) is TopDown:
            raise InputError("top-down cannot forecast its own totals.", "Set model to another.")
        return kind()

    def learn(self, panel: Panel, horizon: int) -> LearntTopDown:
        return self.relearn(panel, horizon, None)

    def relearn(self, panel: Panel, horizon: int, earlier: LearntTopDown | None) -> LearntTopDown:
        labels, groups = panel.labels.grouped((panel.grouping or ()) if self.by is None else self.by)
        # A price that differs between the members means nothing for their total.
        usable = [
            each
            for each in panel.influencers
            if each.kind == "category"
            or is_flag(each, panel.periods)
            or len(np.unique(groups * len(each.table) + each.rows)) == len(labels)
        ]
        totals = aggregate(replace(panel, influencers=tuple(usable)), labels, groups, member_weights(panel, groups))
        shares, spread, errors = _shares(panel, totals.sales, groups, horizon)
        dependence = Dependence(standardised_shocks(errors), np.full(shares.shape, 0.5, np.float32))
        return LearntTopDown(self.inner.learn(totals, horizon).take(groups), shares, spread, dependence)


def _shares(panel: Panel, totals: Floats, groups: Ints, horizon: int) -> tuple[Floats, Floats, Floats]:
    """Each series' share of its total ahead, the spread of that, and its recent errors."""
    whole = np.where(np.isnan(panel.sales), np.nan, totals[groups])
    sales, periods, recent = (
        np.where(np.isnan(whole), np.nan, panel.sales),
        panel.periods,
        RECENT.get(panel.calendar.step, 6),
    )
    week = panel.calendar.facts.season if panel.calendar.step in ("hour", "day") else 1
    lag = 52 * week if week > 1 else panel.calendar.periods_a_year

    def share(first: int, stop: int, every: int = 1) -> Floats:
        window = slice(first if first >= 0 else first % every, max(stop, 0), every)
        return divide(np.nansum(sales[:, window], axis=1), np.nansum(whole[:, window], axis=1))

    def factor(top: Floats, bottom: Floats) -> Floats:
        logs: Floats = np.log(divide(top, bottom).clip(0.2, 5))
        return logs

    usual = np.nan_to_num(share(0, periods))
    now = np.where(np.isnan(latest := share(periods - recent, periods)), usual, latest)
    shares, reach = np.empty((len(panel), horizon)), 3 * week // 7 * 2
    for step, period in enumerate(range(periods, periods + horizon)):
        thens = [(period - round(years * lag), periods - round(years * lag)) for years in range(1, 4)]
        changes = [
            factor(share(at - reach, min(at + reach + 1, periods)), share(end - recent, end)) for at, end in thens
        ]
        change = SEASON_BELIEF * known_mean(np.column_stack(changes), 0) * (lag > 1)
        if week > 1:
            first = periods - 13 * week + step % week
            change += np.nan_to_num(factor(share(first, periods, week), share(periods - 13 * week, periods)))
        shares[:, step] = now * np.exp(change)
    summed, wanted = sum_rows(shares, groups, len(totals))[groups], np.bincount(groups, now)[groups, None]
    shares *= divide(wanted, summed, 1).clip(0.5, 2)

    errors = (divide(sales, whole) - now[:, None])[:, -2 * recent :]
    spread = np.sqrt(known_mean(errors**2, 0)[:, None] * (1 + np.arange(horizon) / (2 * recent)))
    return shares, spread, np.diff(divide(sales, whole)[:, -SHOCKS - 1 :])

"""Any model on each group's total, shared out to its series."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from storecast.core.arrays import Floats, Ints, divide, known_mean, sum_rows
from storecast.core.distributions import SHOCKS, Dependence, standardised_shocks
from storecast.core.errors import InputError
from storecast.core.influencers import Influencer
from storecast.core.panel import Panel
from storecast.core.settings import Names, Search
from storecast.hierarchy.aggregates import aggregate, member_weights
from storecast.models.base import Learnt, Model, Normal
from storecast.models.lifts import Lifts
from storecast.models.registry import model_class

RECENT = {"hour": 672, "day": 56, "week": 10}  # periods that give a series' share now; 6 for longer steps
SEASON_BELIEF = 0.7  # how much of last year's change in a share comes again
CHANCE = 2.0  # the squared t-statistic up to which a difference between shares is put down to noise


@dataclass(frozen=True, eq=False)
class LearntTopDown(Learnt):
    totals: Learnt  # each series holds its group's, so that its own plans apply
    lifts: Lifts  # of the influencers that differ within a group
    periods: int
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
        lift = self.lifts.between(panel, self.periods, self.periods + spread.shape[1])
        dependence = Dependence(shocks.astype(np.float32), persistence.astype(np.float32))
        return Normal(totals.mean * self.shares * lift, spread * lift, dependence)


class TopDown(Model):
    """Another model on each group's total, shared out to the series by shares that follow the season."""

    model: Annotated[str, Search(choices=("structural", "theta", "smoothing", "explainable"))] = Field(
        default="structural", description="The model for the totals."
    )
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
        # A price or a promotion that differs between the members means little for their total.
        shared = tuple(each for each in panel.influencers if _is_shared(each, groups, panel.periods))
        own = tuple(each for each in panel.influencers if each not in shared)
        lifts = Lifts.of(replace(panel, influencers=own), groups)
        panel = replace(panel, influencers=shared, sales=panel.sales / lifts.between(panel, 0, panel.periods))
        totals = aggregate(panel, labels, groups, member_weights(panel, groups))
        shares, spread, errors = _shares(panel, totals.sales, groups, horizon)
        dependence = Dependence(standardised_shocks(errors), np.full(shares.shape, 0.5, np.float32))
        learnt = self.inner.learn(totals, horizon).take(groups)
        return LearntTopDown(learnt, lifts, panel.periods, shares, spread, dependence)


def _is_shared(influencer: Influencer, groups: Ints, periods: int) -> bool:
    """Whether the members of each group have had the same values, wherever those are known."""
    pairs = np.unique(np.column_stack([groups, influencer.rows]), axis=0)
    history, starts = influencer.window(0, periods)[pairs[:, 1]], np.unique(pairs[:, 0], return_index=True)[1]
    return not (np.fmax.reduceat(history, starts) > np.fmin.reduceat(history, starts)).any()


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

    usual = divide(np.nansum(sales, axis=1), np.nansum(whole, axis=1), 0)
    moves = np.diff(sales - usual[:, None] * whole) ** 2
    largest = np.fmax.reduce(moves, axis=1, initial=0)  # which may be a shift, and no noise
    noise = divide(np.nansum(moves, axis=1) - largest, 2 * (~np.isnan(moves)).sum(axis=1), 0)
    size = known_mean(np.abs(whole), 0)

    def share(first: int, stop: int, every: int = 1) -> tuple[Floats, Floats]:
        """The share in a window, and its variance."""
        window = slice(first if first >= 0 else first % every, max(stop, 0), every)
        total, count = np.nansum(whole[:, window], axis=1), (~np.isnan(whole[:, window])).sum(axis=1)
        # A window whose total is large has as much more noise.
        variance = noise * count / np.minimum(np.abs(total), count * size).clip(1e-100) ** 2
        return divide(np.nansum(sales[:, window], axis=1), total), variance

    def factor(top: tuple[Floats, Floats], bottom: tuple[Floats, Floats]) -> Floats:
        change = _beyond_chance(top[0] - bottom[0], top[1] + bottom[1])
        logs: Floats = np.log(divide(bottom[0] + change, bottom[0]).clip(0.2, 5))
        return logs

    now = usual
    for window, doubt in ((4 * recent, 1), (recent, 1), (max(recent // 2 // week, 1) * week, 4)):
        latest, variance = share(periods - window, periods)
        now = now + np.nan_to_num(_beyond_chance(latest - now, doubt * variance))
    shares, reach = np.empty((len(panel), horizon)), 3 * week // 7 * 2
    for step, period in enumerate(range(periods, periods + horizon)):
        thens = [(period - round(years * lag), periods - round(years * lag)) for years in range(1, 4)]
        changes = np.column_stack(
            [factor(share(at - reach, min(at + reach + 1, periods)), share(end - recent, end)) for at, end in thens]
        )
        # What one year alone shows, of several, is no season.
        change, years = known_mean(changes, 0), (~np.isnan(changes)).sum(axis=1)
        scatter = known_mean((changes - change[:, None]) ** 2, 0) / np.maximum(years - 1, 1)
        change = SEASON_BELIEF * _beyond_chance(change, scatter / CHANCE) * (lag > 1)
        if week > 1:
            first = periods - 13 * week + step % week
            change += np.nan_to_num(factor(share(first, periods, week), share(periods - 13 * week, periods)))
        shares[:, step] = now * np.exp(change)
    summed, wanted = sum_rows(shares, groups, len(totals))[groups], np.bincount(groups, now)[groups, None]
    shares *= divide(wanted, summed, 1).clip(0.5, 2)

    errors = (divide(sales, whole) - now[:, None])[:, -2 * recent :]
    spread = np.sqrt(known_mean(errors**2, 0)[:, None] * (1 + np.arange(horizon) / (2 * recent)))
    return shares, spread, np.diff(divide(sales, whole)[:, -SHOCKS - 1 :])


def _beyond_chance(difference: Floats, variance: Floats) -> Floats:
    shrunk: Floats = difference * (1 - divide(CHANCE * variance, difference**2, 1)).clip(0)
    return shrunk

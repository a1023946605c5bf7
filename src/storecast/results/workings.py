"""The tables of the inside of a Bayesian fit."""

from collections.abc import Callable
from functools import wraps
from typing import TypeAlias

import numpy as np
import polars as pl

from storecast.core.arrays import Ints
from storecast.core.calendar import Calendar
from storecast.core.workings import Z_90, Workings
from storecast.explanation.breakdown import Breakdown
from storecast.results.tabular import date_column

Columns: TypeAlias = tuple[Ints, list[pl.Series]]  # with the series that each row is about
_NONE = Workings(0, 0, 0, np.zeros(0), np.zeros(0), np.zeros(0), {}, {}, np.zeros(0), 1, 1)


def _by_series(table: Callable[[Workings, Calendar], list[pl.Series]]) -> Callable[[Breakdown], Columns]:
    @wraps(table)
    def columns(breakdown: Breakdown) -> Columns:
        each = [make() if make else _NONE for make in breakdown.account.workings]
        frames = [pl.DataFrame(table(workings, breakdown.panel.calendar)) for workings in each]
        return np.repeat(np.arange(len(frames)), [*map(len, frames)]), list(pl.concat(frames))

    return columns


@_by_series
def changepoints(workings: Workings, calendar: Calendar) -> list[pl.Series]:
    change, reach = (calendar.periods_a_year * each for each in (workings.bends, Z_90 * workings.bend_spread))
    dates = calendar.dates(0, workings.periods)[workings.knots.round().astype(int)]
    return [date_column("date", dates), *_interval("change", change, reach), pl.Series("selected", workings.selected)]


@_by_series
def trend(workings: Workings, calendar: Calendar) -> list[pl.Series]:
    found = workings.trend(np.arange(workings.periods) + 0.0)
    return [
        date_column("date", calendar.dates(0, workings.periods)),
        pl.Series("trend", found.sales),
        pl.Series("growth_rate", calendar.periods_a_year * found.growth),
        pl.Series("offset", found.offset),
    ]


@_by_series
def amplitudes(workings: Workings, calendar: Calendar) -> list[pl.Series]:
    rows = [(season, order, size) for (season, order), size in workings.amplitudes.items()]
    return list(pl.DataFrame(rows, {"season": str, "harmonic": int, "amplitude": float}, orient="row"))


@_by_series
def elbo(workings: Workings, calendar: Calendar) -> list[pl.Series]:
    return [pl.Series("sweep", np.arange(1, len(workings.elbo) + 1)), pl.Series("elbo", workings.elbo, pl.Float64)]


def effects(breakdown: Breakdown) -> Columns:
    gains, count = breakdown.account.gains, len(breakdown.panel)
    shares, doubts = (
        np.reshape([getattr(gain, name) for gain in gains], (len(gains), count)).T for name in ("share", "doubt")
    )
    rows, which = cells = np.nonzero(doubts)
    names = pl.Series("influencer", [gain.name for gain in gains], pl.String).gather(which)
    return rows, [names, *_interval("effect", shares[cells], Z_90 * doubts[cells])]


def _interval(name: str, mean: np.ndarray, reach: np.ndarray) -> list[pl.Series]:
    return [pl.Series(name, mean), pl.Series("low", mean - reach), pl.Series("high", mean + reach)]

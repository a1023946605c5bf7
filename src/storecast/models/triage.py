"""Series that no model is asked about: the too short, the constant and the stopped."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from storecast.core.arrays import Floats, Mask, known_mean
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks
from storecast.models.base import Normal

FEWEST_PERIODS = 6
UNKNOWN_SPREAD = 0.3  # of the level, for a series that has not shown its own
GROSS = 20  # times the next largest value
REGULARLY = 0.1  # the share of negative values from which they are no accident


@dataclass(frozen=True, eq=False)
class Triage:
    modelled: Mask
    new: Mask  # too short, or with no sales yet
    signed: Mask  # regularly negative, so that a forecast may be too
    others: Normal  # the forecast of the series that are not modelled
    notes: tuple[Note, ...]


def triage(panel: Panel, horizon: int) -> Triage:
    year = round(panel.calendar.periods_a_year)
    # A series that sells in one period a year may miss its date by a little, and has not stopped.
    lately = year + max(year // 12, 1)
    found = map_blocks(lambda block: _survey(panel.sales[block], lately), len(panel), max(260_000 // panel.periods, 1))
    count, constant, silent, signed = (np.concatenate(column) for column in zip(*found, strict=True))
    empty = count == 0
    stopped = silent & ~empty & (panel.periods > lately)
    short = (count < FEWEST_PERIODS) & ~empty & ~stopped
    modelled = ~(empty | short | constant | stopped)

    others = flat_forecast(panel.sales[~modelled], horizon, year)
    others.mean[stopped[~modelled]] = 0
    others.spread[~short[~modelled]] = 0
    notes = panel.labels.note("stopped", stopped, "no sales for over a year, so the forecast is 0")
    return Triage(modelled, short | empty, signed, others, notes)


def _survey(sales: Floats, lately: int) -> tuple[Any, ...]:
    count = sales.shape[1] - np.isnan(sales).sum(axis=1, dtype=np.int32)
    recent_low, recent_high = np.fmin.reduce(sales[:, -lately:], axis=1), np.fmax.reduce(sales[:, -lately:], axis=1)
    low = np.fmin(recent_low, np.fmin.reduce(sales[:, :-lately], axis=1, initial=np.nan))
    high = np.fmax(recent_high, np.fmax.reduce(sales[:, :-lately], axis=1, initial=np.nan))
    silent = ~((recent_low < 0) | (recent_high > 0))
    signed = high < 0
    if len(rows := np.flatnonzero(low < 0)):
        recent = sales[rows, -max(2 * lately, 24) :]
        signed[rows] |= (recent < 0).sum(axis=1) >= np.maximum(REGULARLY * (~np.isnan(recent)).sum(axis=1), 3)
    return count, low == high, silent, signed


def flat_forecast(sales: Floats, horizon: int, year: float) -> Normal:
    """The level of each series, with a wide range. Of its few values, one may be a keying error."""
    known, rows = ~np.isnan(sales), np.arange(len(sales))
    count = known.sum(axis=1)
    second_largest = np.sort(np.abs(sales), axis=1)[rows, (count - 2).clip(0)]
    believed = np.where(
        np.abs(sales) <= np.where(second_largest > 0, GROSS * second_largest, np.inf)[:, None], sales, np.nan
    )
    least = np.nan_to_num(np.fmin.reduce(believed, axis=1))  # so that a constant comes back to the last digit
    level = least + known_mean(believed - least[:, None], 0)
    variance = known_mean((believed - level[:, None]) ** 2, 0) + (UNKNOWN_SPREAD * level) ** 2
    growth = 1 + 1 / np.maximum(count, 1)[:, None] + np.arange(horizon) / max(year / 4, 4)
    return Normal(np.repeat(level[:, None], horizon, axis=1), np.sqrt(variance[:, None] * growth))

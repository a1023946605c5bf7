"""Series that no model is asked about: the too short, the constant and the stopped."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from storecast.core.arrays import Floats, Mask, divide, known_mean, last_true
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks
from storecast.models.base import Normal

FEWEST_PERIODS = 6
UNKNOWN_SPREAD = 0.3  # of the level, for a series that has not shown its own
REGULARLY = 0.1  # the share of negative values from which they are no accident


@dataclass(frozen=True, eq=False)
class Triage:
    modelled: Mask
    signed: Mask  # regularly negative, so that a forecast may be too
    others: Normal  # the forecast of the series that are not modelled
    notes: tuple[Note, ...]


def triage(panel: Panel, horizon: int) -> Triage:
    year = round(panel.calendar.periods_a_year)
    # A series that sells in one period a year may miss its date by a little, and has not stopped.
    lately = year + max(year // 12, 1)
    found = map_blocks(lambda block: _survey(panel.sales[block], lately), len(panel), 256)
    count, constant, silent, signed = (np.concatenate(column) for column in zip(*found, strict=True))
    empty = count == 0
    stopped = silent & ~empty & (panel.periods > lately)
    short = (count < FEWEST_PERIODS) & ~empty & ~stopped
    modelled = ~(empty | short | constant | stopped)

    sales, count = panel.sales[~modelled], count[~modelled]
    sold = ~stopped[~modelled] & (count > 0)
    level, spread = np.zeros((2, len(sales)))
    if sold.any():
        level[sold], spread[sold] = _level_and_spread(sales[sold])
    spread *= short[~modelled] * np.sqrt(1 + divide(np.ones(len(count)), count, 0))
    widening = np.sqrt(1 + np.arange(horizon) / max(year / 4, 4))
    others = Normal(np.repeat(level[:, None], horizon, axis=1), spread[:, None] * widening)
    step = panel.calendar.step
    notes = (
        *panel.labels.note(
            "short", short, f"under {FEWEST_PERIODS} {step}s of sales, so the forecast is flat with a wide range"
        ),
        *panel.labels.note("empty", empty, "no sales yet, so the forecast is 0"),
        *panel.labels.note("stopped", stopped, "no sales for over a year, so the forecast is 0"),
    )
    return Triage(modelled, signed, others, notes)


def _survey(sales: Floats, lately: int) -> tuple[Any, ...]:
    count = sales.shape[1] - np.count_nonzero(np.isnan(sales), axis=1)
    low, high = np.fmin.reduce(sales, axis=1), np.fmax.reduce(sales, axis=1)
    recent = sales[:, -lately:]
    silent = ~(np.abs(recent) > 0).any(axis=1)
    signed = high < 0
    if len(rows := np.flatnonzero(low < 0)):
        recent = sales[rows, -max(2 * lately, 24) :]
        signed[rows] |= (recent < 0).sum(axis=1) >= np.maximum(REGULARLY * (~np.isnan(recent)).sum(axis=1), 3)
    return count, low == high, silent, signed


def _level_and_spread(sales: Floats) -> tuple[Floats, Floats]:
    """From a few values, one of which may be a keying error."""
    known = ~np.isnan(sales)
    final = sales[np.arange(len(sales)), last_true(known)]
    ordered = np.sort(np.abs(sales), axis=1)
    rank = (known.sum(axis=1) - 2).clip(0)
    second_largest = ordered[np.arange(len(sales)), rank]
    believed = np.abs(sales) <= np.where(second_largest > 0, 20 * second_largest, np.inf)[:, None]
    deviations = np.where(believed, sales - final[:, None], np.nan)
    level = final + known_mean(deviations)
    variance = known_mean(np.where(believed, sales - level[:, None], np.nan) ** 2)
    return level, np.sqrt(variance + (UNKNOWN_SPREAD * level) ** 2)

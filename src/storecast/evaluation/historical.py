"""The historical WAPE: how far a forecast lies from the last year's sales, in the shape of past years."""

import numpy as np

from storecast.core.arrays import Floats, Ints, divide, known_median
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks

YEARS = 5
BLOCK_CELLS = 200_000
THRESHOLD = 0.3
MOST = 1.0  # for one series, so that those with next to no sales do not rule an average


def historical_wape(panel: Panel, set_aside: Ints, forecast: Floats) -> Floats:
    """(series,), NaN for one with too little history. The forecast is NaN where closed."""
    if panel.periods < panel.calendar.year_lag + 2 * _overlap(panel):
        return np.full(len(panel), np.nan)
    return _distances(panel, set_aside, panel.periods, forecast)


def natural_wape(panel: Panel, set_aside: Ints, horizon: int) -> Floats:
    """The same for the last sales themselves: what a perfect forecast would have had, and a fair one stays under."""
    steps = min(horizon, panel.periods - panel.calendar.year_lag - _overlap(panel))
    if steps < 1:
        return np.full(len(panel), np.nan)
    sales = np.where(set_aside[:, -steps:], np.nan, panel.sales[:, -steps:])
    return _distances(panel, set_aside, panel.periods - steps, sales)


def overall_limit(usual: float, threshold: float | None) -> float:
    """The threshold, lowered for steady sales and raised for noisy ones, unless the user has set it."""
    if threshold or np.isnan(usual):
        return threshold or THRESHOLD
    return max(1.5 * usual, min(THRESHOLD, 1.7 * usual + 0.03))


def group_limits(usual: Floats, members: Floats) -> Floats:
    """A group moves more than the whole does, and the fewer its series the more."""
    limits: Floats = 1.7 * usual + 0.08 + 0.15 / np.sqrt(members.clip(1))
    return limits


def baseline(believed: Floats, horizon: int, year: int, overlap: int) -> Floats:
    """Each period's median share of the rolling year before it, over the past years, times the last year's sales.

    Two years are set side by side only over the periods that both have, of which there must be `overlap`.
    """
    years = min(YEARS, (believed.shape[1] - 1) // year)
    held = believed[:, -(years + 1) * year :]
    lead, cutoff = (years + 1) * year - held.shape[1], (years + 1) * year
    sales = np.pad(held, ((0, 0), (lead, horizon)), constant_values=np.nan)
    last, shapes = sales[:, cutoff - year : cutoff], np.empty((len(sales), horizon, years), sales.dtype)
    for back in range(1, years + 1):
        then = sales[:, cutoff - (back + 1) * year : cutoff - back * year]
        both = ~np.isnan(last + then)
        growth = divide(np.where(both, last, 0).sum(axis=1), np.where(both, then, 0).sum(axis=1))
        growth[(both.sum(axis=1) < overlap) | (growth < 0)] = np.nan
        shapes[..., back - 1] = growth[:, None] * sales[:, cutoff - back * year :][:, :horizon]
    return known_median(shapes.reshape(-1, years)).reshape(-1, horizon)


def _overlap(panel: Panel) -> int:
    return max(panel.calendar.year_lag // 12, 2 * (panel.calendar.year_lag > 1), 1)


def _distances(panel: Panel, set_aside: Ints, cutoff: int, values: Floats) -> Floats:
    year = panel.calendar.year_lag
    held = slice(max(cutoff - (YEARS + 1) * year, 0), cutoff)

    def of(rows: slice) -> Floats:
        believed = np.where(set_aside[rows, held], np.nan, panel.sales[rows, held])
        usual = baseline(believed, values.shape[1], year, _overlap(panel))
        misses = np.abs(values[rows] - usual)
        both = ~np.isnan(misses)
        distances = divide(np.where(both, misses, 0).sum(axis=1), np.where(both, np.abs(usual), 0).sum(axis=1))
        return np.where(4 * both.sum(axis=1) >= values.shape[1], np.minimum(distances, MOST), np.nan)

    return np.concatenate(map_blocks(of, len(panel), max(BLOCK_CELLS // (held.stop - held.start), 1)))

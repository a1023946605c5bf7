"""A whole history: every outlier, gap and disruption replaced, and each change recorded."""

from dataclasses import replace

import numpy as np

from storecast.cleaning.faults import Faults
from storecast.cleaning.filling import expected_sales
from storecast.cleaning.groups import logs
from storecast.cleaning.reconstruction import reconstruct
from storecast.cleaning.record import Reason
from storecast.core.arrays import last_true, sum_rows
from storecast.core.panel import Panel

FEWEST_DESERTED = 200
MOST_TIMES = 100  # its largest sale, for an estimate: ratios to a group whose sales are next to nothing have no bound


def repair(panel: Panel, faults: Faults) -> Panel:
    """Closed periods stay unknown, and so do those after the last sale of a series that stopped a year ago."""
    logged, periods = logs(faults.sound.sales), np.arange(panel.periods)
    sales = expected_sales(faults.sound, logged)
    reported = ~np.isnan(panel.sales)
    first, last = (reported | panel.closed).argmax(axis=1)[:, None], last_true(reported)[:, None]
    unborn = periods < first
    if (disrupted := faults.disrupted & ~unborn).any():
        cells, values = reconstruct(faults.sound, logged, disrupted)
        # Logarithms know nothing of returns, and the typical value of a slow mover is 0.
        steady = (3 * logged.zeros <= logged.known)[cells.series] & (sales[cells.series, cells.period] > 0)
        sales[cells.series[steady], cells.period[steady]] = values[steady]
    most = MOST_TIMES * np.nan_to_num(np.fmax.reduce(np.abs(panel.sales), axis=1, keepdims=True), nan=1e300)
    np.clip(sales, -most, most, out=sales)
    stopped = (periods > last) & (panel.periods - last > panel.calendar.periods_a_year + 1)
    sales[panel.closed | (stopped & ~disrupted)] = np.nan

    reasons = np.zeros(sales.shape, np.uint8)
    causes = {
        Reason.GAP: ~reported,
        Reason.BEFORE_OPENING: unborn,
        Reason.OUTLIER: faults.outliers,
        Reason.DISRUPTION: disrupted,
    }
    for reason, cause in causes.items():
        reasons[cause] = reason
    reasons[np.isnan(sales)] = Reason.NONE
    return replace(faults.sound, sales=sales, repairs=reasons)


def bridge(faults: Faults) -> Panel:
    """For a model that takes gaps: only the disruptions that left no member of a group to stand in for the rest.

    Such a model would otherwise have that part of the season from one year less, and only from that year's noise.
    """
    sound = faults.sound
    if not faults.disrupted.any():
        return sound
    groups = sound.labels.grouped(sound.grouping or ())[1]
    periods = np.flatnonzero(faults.disrupted.any(axis=0))
    known, hit = (
        sum_rows(cells[:, periods], groups, int(groups.max()) + 1)
        for cells in (~np.isnan(sound.sales), faults.disrupted)
    )
    alone = faults.disrupted[:, periods] & (known < 0.1 * hit)[groups]
    # With more years to go by, one that is missing hardly matters.
    if alone.sum() < FEWEST_DESERTED or sound.periods > 3.5 * sound.calendar.periods_a_year:
        return sound
    deserted = np.zeros_like(faults.disrupted)
    deserted[:, periods] = alone
    logged = logs(sound.sales)
    cells, values = reconstruct(sound, logged, deserted, for_season=True)
    steady = (3 * logged.zeros <= logged.known)[cells.series] & (np.fmin.reduce(sound.sales, axis=1) >= 0)[cells.series]
    sales, reasons, where = (
        sound.sales.copy(),
        np.zeros(sound.sales.shape, np.uint8),
        (cells.series[steady], cells.period[steady]),
    )
    sales[where], reasons[where] = values[steady], Reason.DISRUPTION
    return replace(sound, sales=sales, repairs=reasons)

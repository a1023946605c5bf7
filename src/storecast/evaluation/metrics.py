"""Errors of a forecast against the sales. Absolute errors are those of the median, and squared ones of the mean."""

import numpy as np

from storecast.core.arrays import Floats, Ints, divide, known_mean, sum_rows
from storecast.core.panel import Panel
from storecast.core.quantiles import DECILES

METRICS = ("wape", "local_wape", "median_wape", "mape", "mae", "rmse", "r2", "mase", "wql", "coverage", "bias")


def naive_errors(history: Panel) -> Floats:
    """MASE's yardstick: each series' mean absolute change over a season, or over a period if it is too short."""
    sales, season = history.sales, history.calendar.facts.season
    errors = known_mean(np.abs(sales[:, season:] - sales[:, : max(history.periods - season, 0)]))
    short = np.isnan(errors)
    errors[short] = known_mean(np.abs(np.diff(sales[short])))
    return errors


def score(actual: Floats, mean: Floats, deciles: Floats, naive: Floats, groups: Ints) -> dict[str, Floats]:
    """Each metric for each group of rows, NaN where it is undefined. A row is a series, over the dates scored."""
    count, known = int(groups.max()) + 1, ~np.isnan(actual)
    error = np.abs(actual - deciles[..., DECILES.index(0.5)])

    def by_row(cells: Floats) -> Floats:
        sums: Floats = np.where(known, cells, 0).sum(axis=1)
        return sums

    def total(cells: Floats) -> Floats:
        return sum_rows(by_row(cells), groups, count)

    ones = np.ones_like(actual)
    cells, volume, squares = total(ones), total(np.abs(actual)), total((actual - mean) ** 2)
    local = divide(by_row(error), by_row(np.abs(actual)))
    scatter = total((actual - divide(total(actual), cells)[groups, None]) ** 2)
    return {
        "wape": divide(total(error), volume),
        "local_wape": averages(local, groups, count),
        "median_wape": _medians(local, groups, count),
        "mape": divide(total(divide(error, np.abs(actual), 0)), total(ones * (actual != 0))),
        "mae": divide(total(error), cells),
        "rmse": np.sqrt(divide(squares, cells)),
        "r2": 1 - divide(squares, scatter),
        "mase": averages(divide(by_row(error), by_row(ones) * naive), groups, count),
        "wql": divide(total(quantile_losses(actual, deciles)), volume),
        "coverage": divide(total(ones * ((actual >= deciles[..., 0]) & (actual <= deciles[..., -1]))), cells),
        "bias": divide(total(mean), total(actual)) - 1,
    }


def quantile_losses(actual: Floats, deciles: Floats) -> Floats:
    """Twice the mean pinball loss of each cell, which for a single number is its absolute error."""
    misses, levels = actual[..., None] - deciles, np.array(DECILES)
    losses: Floats = 2 * np.maximum(levels * misses, (levels - 1) * misses).mean(axis=-1)
    return losses


def averages(values: Floats, groups: Ints, count: int) -> Floats:
    """The mean of each group's known values."""
    return divide(sum_rows(np.nan_to_num(values), groups, count), np.bincount(groups, ~np.isnan(values), count))


def _medians(values: Floats, groups: Ints, count: int) -> Floats:
    ordered = np.append(values[np.lexsort((values, groups))], np.nan)  # a group's NaNs come last
    sizes, known = np.bincount(groups, minlength=count), np.bincount(groups[~np.isnan(values)], minlength=count)
    starts = sizes.cumsum() - sizes
    return np.where(known > 0, (ordered[starts + (known - 1) // 2] + ordered[starts + known // 2]) / 2, np.nan)

"""Errors of a forecast against the sales. Absolute errors are those of the median, and squared ones of the mean."""

from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints, divide, known_mean, sum_rows
from storecast.core.quantiles import DECILES

METRICS = ("wape", "local_wape", "median_wape", "mape", "mae", "rmse", "r2", "mase", "wql", "coverage", "bias")
SUMS = (
    *("cells", "sold", "scatter", "volume", "forecast", "error", "squares", "shares", "nonzero", "losses", "covered"),
    *("local", "locals", "mase", "mases"),
)


def naive_errors(sales: Floats, season: int) -> Floats:
    """MASE's yardstick: each series' mean absolute change over a season, or over a period if it is too short."""
    errors = known_mean(np.abs(sales[:, season:] - sales[:, : max(sales.shape[1] - season, 0)]))
    short = np.isnan(errors)
    errors[short] = known_mean(np.abs(np.diff(sales[short])))
    return errors


class Tally(NamedTuple):
    """What the metrics of some groups of series are made of. Groups can be pooled."""

    sums: Floats  # (groups, len(SUMS))
    local: Floats  # (series,): each one's own WAPE, for the median
    group_of: Ints  # (series,)

    @classmethod
    def of(cls, actual: Floats, mean: Floats, deciles: Floats, naive: Floats) -> "Tally":
        """With a group for each row, over the dates that are known."""
        known, error = ~np.isnan(actual), np.abs(actual - deciles[..., DECILES.index(0.5)])
        cells = {
            "cells": known,
            "sold": actual,
            "scatter": (actual - known_mean(actual)[:, None]) ** 2,
            "volume": np.abs(actual),
            "forecast": mean,
            "error": error,
            "squares": (actual - mean) ** 2,
            "shares": divide(error, np.abs(actual), 0),
            "nonzero": actual != 0,
            "losses": quantile_losses(actual, deciles),
            "covered": (actual >= deciles[..., 0]) & (actual <= deciles[..., -1]),
        }
        sums = {name: np.where(known, values, 0.0).sum(axis=1) for name, values in cells.items()}
        local, scaled = divide(sums["error"], sums["volume"]), divide(sums["error"], sums["cells"] * naive)
        sums |= {
            "local": np.nan_to_num(local),
            "locals": local == local,
            "mase": np.nan_to_num(scaled),
            "mases": scaled == scaled,
        }
        return cls(np.column_stack([sums[name] for name in SUMS]), local, np.arange(len(actual)))

    def pooled(self, groups: Ints) -> "Tally":
        sums, (cells, sold) = sum_rows(self.sums, groups, int(groups.max()) + 1), self.sums.T[:2]
        apart = divide(sold, cells, 0) - divide(sums[:, 1], sums[:, 0], 0)[groups]
        sums[:, 2] += np.bincount(groups, cells * apart**2)  # the scatter is about the pooled mean
        return Tally(sums, self.local, groups[self.group_of])

    def metrics(self) -> dict[str, Floats]:
        """For each group, NaN where undefined."""
        sums = dict(zip(SUMS, self.sums.T, strict=True))

        def ratio(above: str, below: str) -> Floats:
            return divide(sums[above], sums[below])

        return {
            "wape": ratio("error", "volume"),
            "local_wape": ratio("local", "locals"),
            "median_wape": _medians(self.local, self.group_of, len(self.sums)),
            "mape": ratio("shares", "nonzero"),
            "mae": ratio("error", "cells"),
            "rmse": np.sqrt(ratio("squares", "cells")),
            "r2": 1 - ratio("squares", "scatter"),
            "mase": ratio("mase", "mases"),
            "wql": ratio("losses", "volume"),
            "coverage": ratio("covered", "cells"),
            "bias": ratio("forecast", "sold") - 1,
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

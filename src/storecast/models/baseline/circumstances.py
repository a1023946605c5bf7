"""What is known of a period beforehand, as (features, series, periods): its factors, influencers and closed days."""

from typing import TYPE_CHECKING

import numpy as np

from storecast.core.arrays import Floats, Rows
from storecast.core.panel import Panel
from storecast.models.baseline.factors import Factors

if TYPE_CHECKING:
    from storecast.models.baseline.fitting import Baseline, History

MOST_COLUMNS = 6  # of the influencers, whose neighbouring values count
REACH = 7  # periods before and after


def circumstances_past(baseline: "Baseline", history: "History", rows: Rows, first: int = 0) -> Floats:
    """From period `first` on. Nothing that is known of the horizon is used."""
    panel, typical = baseline.panel, baseline.factors.frame.effects.typical[rows, :MOST_COLUMNS, None]
    margins, shut = ((0, 0), (REACH, REACH)), _shut(panel, rows, 0, panel.periods)
    reported = (~np.isnan(history.y) | panel.closed[rows])[:, None]  # an empty row says no more than an absent one
    columns = np.pad((history.columns[:, :MOST_COLUMNS] - typical) * reported, ((0, 0), *margins)) + typical
    shut = None if shut is None else np.pad(shut, margins)[:, first:]
    return _stacked(history.calendar[..., first:], history.lift[:, first:], columns[..., first:], shut)


def circumstances_ahead(factors: Factors, panel: Panel, rows: slice, ahead: Floats, with_opening: bool) -> Floats:
    """`ahead` is the product of these rows' factors."""
    frame, calendar = factors.frame, factors.calendar[rows]
    start, stop = frame.periods - REACH, frame.periods + frame.horizon + REACH
    lift = np.log(ahead) - calendar.sum(axis=1, dtype=np.float64)
    columns = frame.effects.columns(panel, rows, start, stop, MOST_COLUMNS)
    return _stacked(calendar, lift, columns, _shut(panel, rows, start, stop) if with_opening else None)


def _stacked(calendar: Floats, lift: Floats, columns: Floats, shut: Floats | None) -> Floats:
    """`columns` and `shut` reach `REACH` periods further on either side."""
    periods, features = lift.shape[1], [*calendar.swapaxes(0, 1), lift]

    def moved(values: Floats, by: int) -> Floats:
        return values[:, REACH + by : REACH + by + periods]

    for column in columns.swapaxes(0, 1):
        before, after = (sum(moved(column, side * by) for by in range(1, REACH + 1)) / REACH for side in (-1, 1))
        features += [moved(column, 0), moved(column, -1), moved(column, 1), before, after]
    if shut is not None:
        features += [moved(shut, side) + moved(shut, 2 * side) / 2 for side in (-1, 1)]
    return np.stack(features, dtype=np.float32)


def _shut(panel: Panel, rows: Rows, start: int, stop: int) -> Floats | None:
    """1 where a series was declared closed."""
    return None if panel.opening is None else np.float32(1) * (panel.opening.take(rows).values(start, stop) == 0)

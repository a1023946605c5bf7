"""What an influencer that is not known ahead usually is at that time of the year."""

import numpy as np

from storecast.core.arrays import Floats, Ints, known_mean
from storecast.core.calendar import Calendar

YEARS = 10
NEARBY_DAYS = 10  # on either side
RECENT_DAYS = 28  # which stand in where no earlier year has the date


def seasonal_normals(history: Floats, calendar: Calendar, horizon: int) -> tuple[Floats, Floats]:
    """(rows, horizon): the mean and the standard deviation around the same date, at the same hour, in earlier years.

    What trends from year to year, as a price does, is moved to where it has lately stood.
    """
    periods, days = history.shape[1], calendar.facts.days
    stride, reach = round(max(1 / days, 1)), int(NEARBY_DAYS / max(days, 1))
    lags = np.round(np.arange(1, YEARS + 1) * calendar.periods_a_year / stride).astype(np.int64)
    offsets = stride * (np.arange(-reach, reach + 1) - lags[:, None])
    recent = np.arange(-max(int(RECENT_DAYS / max(days, 1)), 3), 0) * stride

    def at(positions: Ints) -> Floats:
        return np.where((positions >= 0) & (positions < periods), history[:, positions.clip(0, periods - 1)], np.nan)

    lag = int(lags[0]) * stride
    changes = (history[:, lag:] - history[:, : max(periods - lag, 0)])[:, -lag:]
    moved = known_mean(changes, 0)[:, None]
    trending = 2 * moved**2 > known_mean(changes**2, 0)[:, None]  # the change in a year stands out from its scatter
    mean, spread = np.empty((2, len(history), horizon))
    for step in range(horizon):
        values = at(periods + step + offsets)
        values[:, 0] += trending * moved
        values[trending[:, 0], 1:] = np.nan
        values, lately = values.reshape(len(history), -1), at(periods + step % stride + recent)
        values = np.hstack([values, np.where(np.isnan(values).all(axis=1, keepdims=True), lately, np.nan)])
        mean[:, step] = known_mean(values)
        spread[:, step] = np.sqrt(known_mean((values - mean[:, step, None]) ** 2, 0))
    return mean, spread

"""Peaks and dips that come on the same date every year, and are too sharp for the yearly waves to draw."""

import numpy as np

from storecast.core.arrays import Floats, divide, known_mean
from storecast.core.calendar import Calendar

YEARS = 5
SURE = 9.0  # the squared t-statistic below which the years' residuals may agree by chance


def anniversaries(
    calendar: Calendar, z: Floats, fit: tuple[Floats, Floats], noise: Floats, horizon: int
) -> tuple[Floats, Floats]:
    """(series, horizon): what the fit has missed on each date in every year, and the variance of that."""
    periods, nothing = z.shape[1], np.zeros((len(z), horizon))
    if calendar.step not in ("hour", "day") or periods + horizon < 2 * calendar.periods_a_year:
        return nothing, nothing
    ahead = calendar.edges(periods, periods + horizon)[:-1]
    months = ahead.astype("M8[M]")
    earlier = (months[:, None] - 12 * np.arange(1, YEARS + 1)).astype(ahead.dtype) + (ahead - months)[:, None]
    thens = calendar.positions(earlier.ravel())
    at = thens.clip(0, periods - 1)
    missed = np.where(at == thens, z[:, at] - fit[0][:, at] - fit[1][:, at], np.nan).reshape(-1, YEARS)
    years, mean = (~np.isnan(missed)).sum(axis=1), known_mean(missed, 0)
    scatter = divide(np.nansum((missed - mean[:, None]) ** 2, axis=1), np.maximum(years - 1, 0), np.inf)
    variance = np.maximum(scatter, np.repeat(noise, horizon)) / np.maximum(years, 1)
    belief = 1 - np.minimum(divide(SURE * variance, mean**2, 1), 1) ** 2
    return (belief * mean).reshape(nothing.shape), np.where(belief > 0, variance, 0).reshape(nothing.shape)

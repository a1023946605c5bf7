"""Peaks and dips that come on the same date every year, and are too sharp for the yearly waves to draw."""

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.calendar import Calendar
from storecast.core.compiled import kernel

YEARS = 5
SURE = 9.0  # the squared t-statistic below which the years' residuals may agree by chance


def anniversaries(calendar: Calendar, z: Floats, fit: tuple[Floats, Floats], noise: Floats, horizon: int) -> Floats:
    """(series, 2, horizon): what the fit has missed on each date in every year, and the variance of that."""
    periods, out = z.shape[1], np.zeros((len(z), 2, horizon))
    if calendar.step in ("hour", "day") and periods + horizon >= 2 * calendar.periods_a_year:
        ahead = calendar.edges(periods, periods + horizon)[:-1]
        months = ahead.astype("M8[M]")
        earlier = (months[:, None] - 12 * np.arange(1, YEARS + 1)).astype(ahead.dtype) + (ahead - months)[:, None]
        _agreed(z, *fit, noise, calendar.positions(earlier), out)
    return out


@kernel
def _agreed(z: Floats, trend: Floats, effects: Floats, noise: Floats, thens: Ints, out: Floats) -> None:
    for series in range(len(z)):
        for step in range(len(thens)):
            years = total = squares = 0.0
            for t in thens[step]:
                if 0 <= t < z.shape[1] and z[series, t] == z[series, t]:
                    missed = z[series, t] - trend[series, t] - effects[series, t]
                    years, total, squares = years + 1, total + missed, squares + missed**2
            if years > 1:
                mean, variance = total / years, max((squares - total**2 / years) / (years - 1), noise[series]) / years
                if SURE * variance < mean**2:
                    out[series, 0, step], out[series, 1, step] = (1 - (SURE * variance / mean**2) ** 2) * mean, variance

"""What a full fit leaves for the online updates that follow it."""

from dataclasses import dataclass

from storecast.core.arrays import Floats, Ints, Mask, PerSeries
from storecast.core.calendar import Calendar

SHORTEST = 12  # times the periods that are replayed
MOST_SPARE = 400


@dataclass(frozen=True, eq=False)
class Footing(PerSeries):
    """What a posterior gives the horizon besides its seasons. Each is (series,)."""

    level: Floats
    slope: Floats  # a period
    bends: Floats  # the variance of the change in slope that a period brings
    absorbed: Floats  # the share of the noise that the coefficients took up
    correlation: Floats  # of the residuals
    lumpy: Mask
    usual: Floats  # a lumpy series' mean
    orders: Floats  # and its count of sales
    young: Mask  # with too few recent values for a slope


@dataclass(frozen=True, eq=False)
class Anchor(PerSeries):
    periods: int  # of that fit
    knots: int
    holds: Mask  # (series,): whether the rest is still the series' own, and rests on enough values
    silent: Mask  # (series,): for so long that the filters could not follow it back
    footing: Footing
    standing: Floats  # the two filters' states, before the periods that are replayed
    recent: Floats
    lane: Ints  # (series,): the long filter's likeliest, with its noise
    noise: Floats
    drift: Floats
    drift_variance: Floats
    floor: Floats  # (series,): the least residual that can be an outlier
    doubts: Floats  # (series, coefficients): each one's variance, were the others known
    dated: Floats  # (series, 2, horizon + spare)
    refitted: float = 0.0  # the shares of the series that updates have had to fit in full since, summed


def replayed(calendar: Calendar) -> int:
    """The last periods of a full fit, which every update reads again, so that late or corrected sales cost nothing."""
    return {"hour": 168, "day": 28, "week": 8}.get(calendar.step, 6)


def spare_periods(calendar: Calendar, periods: int) -> int:
    """How long the seasons are left as they are: until the history has grown by a tenth, or by a quarter of a year."""
    return min(periods // 10, calendar.year_lag // 4, MOST_SPARE) * (periods >= SHORTEST * replayed(calendar))

"""Public holidays by name."""

from functools import lru_cache

import numpy as np
from dateutil.easter import easter

from storecast.core.arrays import Dates
from storecast.core.errors import InputError


def public_holidays(country: str, first: np.datetime64, last: np.datetime64) -> dict[str, Dates]:
    """The days of each holiday in these years. `country` is a code such as DE or DE-BY.

    An empty one has Easter alone, which no yearly season can follow, and which costs nothing where it has no effect.
    """
    years = np.array([first, last]).astype("M8[Y]").astype(np.int64) + 1970
    return _holidays(country, int(years[0]), int(years[1])) if country else {"Easter Sunday": easters(*years)}


@lru_cache(maxsize=256)
def moving_holidays(country: str) -> set[str]:
    """Those whose date differs by over a week from year to year, as Easter's does."""
    holidays = public_holidays(country, np.datetime64("2015"), np.datetime64("2024"))
    days = {name: (dates - dates.astype("M8[Y]")).astype(np.int64) for name, dates in holidays.items()}
    return {
        name
        for name in days
        if np.ptp(days[name]) > 8 and np.ptp((days[name] + 180) % 365) > 8 and len(days[name]) < 15
    }


def easters(first_year: int, last_year: int) -> Dates:
    return np.array([easter(year) for year in range(first_year, last_year + 1)], "M8[D]")


def check_country(country: str) -> None:
    public_holidays(country, np.datetime64("2020"), np.datetime64("2020"))


@lru_cache(maxsize=256)
def _holidays(country: str, first_year: int, last_year: int) -> dict[str, Dates]:
    import holidays

    code, _, region = country.upper().partition("-")
    years = range(first_year, last_year + 1)
    try:
        calendar = holidays.country_holidays(code, subdiv=region or None, years=years, language="en_US")
    except NotImplementedError:
        raise InputError(
            f"no public holidays are known for the country {country}.",
            "Give --country an ISO code such as DE, US or DE-BY, or a column that holds such codes.",
        ) from None
    days: dict[str, list[object]] = {}
    for day in sorted(calendar):
        for name in calendar.get_list(day):
            days.setdefault(name, []).append(day)
    named = {name: np.array(dates, "M8[D]") for name, dates in days.items()}
    # Easter moves sales wherever Christmas does, though a Sunday is seldom listed as a day off.
    if any("Christmas" in name for name in named) and not any("Easter" in name for name in named):
        named["Easter Sunday"] = easters(first_year, last_year)
    return named

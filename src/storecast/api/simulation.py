"""Invented sales with the troubles of real ones, to try storecast on."""

from datetime import date, timedelta
from typing import Literal

import numpy as np
import polars as pl

from storecast.core.arrays import Floats
from storecast.core.errors import InputError, suggest
from storecast.core.holidays import public_holidays

LAST_WEEK, WEEKS, WEEKS_AHEAD = date(2025, 10, 27), 208, 16
LAST_DAY, DAYS, DAYS_AHEAD = date(2025, 11, 30), 1096, 30
COUNTRIES = {"DE": 8, "ES": 5, "FR": 11}  # and their stores
LOCKDOWN = date(2022, 3, 14), date(2022, 5, 2)
# Weekly turnover, the peak's day of the year, the season's strength, and the lift before Christmas.
DEPARTMENTS = {
    "camping": (4000, 195, 0.9, 0.1),
    "cycling": (9000, 150, 0.45, 0.6),
    "fitness": (7000, 15, 0.3, 0.5),
    "football": (5000, 250, 0.25, 0.7),
    "running": (8000, 110, 0.15, 0.3),
    "ski": (3500, 10, 1.4, 0.4),
    "swimming": (4500, 190, 0.7, 0.1),
    "tennis": (2500, 160, 0.35, 0.3),
}
FUELS = {"diesel": (9000, 1.62), "petrol": (6000, 1.74)}  # litres a day, and price
STATIONS = ("airport", "harbour", "motorway", "old town")


def simulate(business: Literal["chain", "fuel"] = "chain", seed: int = 0) -> pl.DataFrame:
    """A sports chain by week, or fuel stations by day. The last rows hold the plans, and have no sales yet."""
    makers = {"chain": _chain, "fuel": _fuel}
    if business not in makers:
        raise InputError(f"there is no simulated {business}.", suggest(business, makers))
    return makers[business](np.random.default_rng(seed))


def _chain(rng: np.random.Generator) -> pl.DataFrame:
    first, last = LAST_WEEK - timedelta(weeks=WEEKS - 1), LAST_WEEK + timedelta(weeks=WEEKS_AHEAD)
    dates = pl.date_range(first, last, "1w", eager=True)
    day, length = dates.dt.ordinal_day().to_numpy() + 3, len(dates)
    christmas = np.exp(-(((day - 350) / 11) ** 2))
    locked = dates.is_between(*LOCKDOWN).to_numpy()
    frames = []
    for country, stores in COUNTRIES.items():
        promotions = rng.random((len(DEPARTMENTS), length)) < 0.1
        for store in range(1, stores + 1):
            opened = int(rng.integers(WEEKS - 20)) if rng.random() < 0.2 else 0
            footfall = rng.normal(0, 0.35) + _wander(rng, length, 0.008) + 0.04 * np.arange(length) / 52
            for (name, (size, peak, season, gifts)), promo in zip(DEPARTMENTS.items(), promotions, strict=True):
                shape = season * np.cos(2 * np.pi * (day - peak) / 365.25) + gifts * christmas + 0.25 * promo
                sales = size * np.exp(footfall + shape + _wander(rng, length, 0.006) + rng.normal(0, 0.08, length))
                sales[locked] *= 0.05 if country != "DE" else 0.4
                sales *= rng.choice([1, 100, -1], length, p=[0.998, 0.001, 0.001])  # keying errors
                sales[WEEKS:] = np.nan
                labels = {"country": country, "store": f"{country}{store:02d}", "department": name}
                columns = {"date": dates, "promo": promo.astype(np.int8), "sales": sales.round(2)}
                frames.append(pl.DataFrame(labels | columns, nan_to_null=True)[opened:])
    return pl.concat(frames)


def _fuel(rng: np.random.Generator) -> pl.DataFrame:
    dates = pl.date_range(LAST_DAY - timedelta(DAYS - 1), LAST_DAY + timedelta(DAYS_AHEAD), eager=True)
    days, length = dates.to_numpy(), len(dates)
    weekday = np.array([0.0, -0.04, -0.02, 0.05, 0.22, 0.02, -0.3])[dates.dt.weekday().to_numpy() - 1]
    year = 0.1 * np.cos(2 * np.pi * (dates.dt.ordinal_day().to_numpy() - 205) / 365.25)
    holiday = np.isin(days, np.concatenate(list(public_holidays("DE", days[0], days[-1]).values())))
    market = np.repeat(_wander(rng, length // 7 + 1, 0.012), 7)[:length]
    frames = []
    for station in STATIONS:
        promo = np.repeat(rng.random(length // 3 + 1) < 0.06, 3)[:length]
        bends = rng.normal(0, 0.15 / 365, 3) @ np.maximum(np.arange(length) - rng.integers(DAYS, size=(3, 1)), 0)
        traffic = rng.normal(0, 0.3) + bends + weekday * rng.uniform(0.6, 1.3) + year - 0.35 * holiday + 0.2 * promo
        for product, (litres, price) in FUELS.items():
            sales = litres * np.exp(traffic - 0.8 * market + rng.normal(0, 0.07, length))
            sales[DAYS:] = np.nan
            columns = {"date": dates, "price": (price * np.exp(market)).round(2), "promo": promo.astype(np.int8)}
            frame = pl.DataFrame({"station": station, "product": product} | columns | {"litres": sales.round()})
            reported = (rng.random(length) > 0.01) | (np.arange(length) >= DAYS - 1)
            frames.append(frame.fill_nan(None).filter(reported))
    return pl.concat(frames)


def _wander(rng: np.random.Generator, length: int, step: float) -> Floats:
    return rng.normal(0, step, length).cumsum()

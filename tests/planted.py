"""Series with a known trend, cycles and autoregression, for the contest to name."""

from datetime import date
from itertools import product

import numpy as np
from made import chain, dates
from scipy.signal import lfilter

import storecast as sc

START = date(2015, 1, 1)
AUTOREGRESSIONS = ([], [0.6], [0.4, -0.45])
TRENDS = ("level", "line", "last value", "influencers", "line and influencers", "piecewise line")
CYCLES = {
    "day": [(), ("day of week",), ("cycle 5",), ("day of week", "cycle 11"), ("day of week", "month of year")],
    "week": [(), ("cycle 4",), ("week of year",), ("cycle 6",)],
    "month": [(), ("month of year",), ("cycle 5",)],
}


def planted(step, periods, copies, seed=0):
    """A panel with 12 periods of plans, and what each of its series is made of. The noise's deviation is 1."""
    rng, length = np.random.default_rng(seed), periods + 12
    time, days = np.arange(length), dates(length, step, START)
    places = {
        "day of week": days.dt.weekday().to_numpy() - 1,
        "month of year": days.dt.month().to_numpy() - 1,
        "week of year": np.round((time - periods) * 52 / 52.1775).astype(int) % 52,
    }
    promo = (rng.random(length) < 0.25).astype(int)
    truths, rows = list(product(TRENDS, CYCLES[step], range(3))) * copies, []
    for trend, cycles, order in truths:
        noise = lfilter([1], [1, *-np.array(AUTOREGRESSIONS[order])], rng.normal(size=length))
        sales = 200 + (noise.cumsum() if trend == "last value" else noise) + 4 * promo * ("influencers" in trend)
        slope = rng.choice([-1, 1]) * rng.uniform(15, 40) / periods
        sales += slope * time * ("line" in trend)
        sales -= 2.5 * slope * np.maximum(time - rng.uniform(0.25, 0.55) * periods, 0) * ("piecewise" in trend)
        for cycle in cycles:
            place = places[cycle] if cycle in places else time % int(cycle.split()[1])
            shape = rng.normal(size=place.max() + 1)
            sales += 3 * ((shape - shape.mean()) / shape.std())[place]
        rows.append(np.r_[sales[:periods], np.full(12, np.nan)])
    table = chain(rows, step, START, promo=promo)
    order = np.argsort([f"s{i:02d}" for i in range(len(rows))])
    return sc.read(table, keys="store", influencers="promo"), [truths[i] for i in order]


def named(panel, model="explainable"):
    """The trend, cycles and order of each series' winner."""
    board = sc.explain(panel, 12, model).leaderboard.to_polars().filter("chosen")
    return [(t, set(filter(None, c.split(", "))), o) for t, c, o in board.select("trend", "cycles", "order").rows()]


def share_named(step, periods, copies, seed=0):
    panel, truths = planted(step, periods, copies, seed)
    return np.mean([found == (t, set(c), o) for found, (t, c, o) in zip(named(panel), truths, strict=True)])


def share_with_cycles(step, periods, count, seed=0):
    """Of pure noise."""
    table = chain(np.random.default_rng(seed).normal(100, 10, (count, periods)), step, START)
    return np.mean([bool(cycles) for _, cycles, _ in named(sc.read(table, keys="store"))])

"""Small invented sales for the tests."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

STEPS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
MONDAY = date(2021, 1, 4)


def dates(count, step="week", start=MONDAY):
    if step == "hour":
        start = datetime.combine(start, datetime.min.time())
    offsets = pl.format("{}" + STEPS[step][1:], pl.int_range(count))
    return pl.select(date=pl.lit(start).dt.offset_by(offsets)).to_series()


def frame(sales, step="week", start=MONDAY, **columns):
    """One series. NaN leaves the sales empty, as in rows ahead."""
    sales = np.asarray(sales, float)
    return pl.DataFrame({"date": dates(len(sales), step, start), "sales": sales, **columns}, nan_to_null=True)


def chain(rows, step="week", start=MONDAY, **columns):
    """A store for each row of sales."""
    return pl.concat(frame(row, step, start, store=f"s{i:02d}", **columns) for i, row in enumerate(rows))


def noise(count, size=0.05, seed=0):
    """Factors around 1."""
    return np.exp(np.random.default_rng(seed).normal(0, size, count))


def wave(count, period, size=0.3):
    return np.exp(size * np.sin(2 * np.pi * np.arange(count) / period))


def ahead(sales, horizon):
    """The same sales with the last ones not yet known."""
    return np.r_[sales[:-horizon], np.full(horizon, np.nan)]


def kinds(result):
    return {note.kind for note in result.notes}


def assert_same(table, other, within=1e-9):
    """The last digit may differ with where the arrays lie in memory."""
    assert_frame_equal(table, other, rel_tol=within, abs_tol=0)


def shops(weeks=170, seed=0):
    """Twelve stores in three countries, with three departments each."""
    rng, frames = np.random.default_rng(seed), []
    for store in range(12):
        for dept, peak in (("bikes", 0), ("ski", 26), ("tennis", 8)):
            sales = 100 * (1 + store) * wave(weeks + peak, 52.18)[peak:] * np.exp(rng.normal(0, 0.05, weeks))
            labels = {"store": f"{store:03d}", "dept": dept, "country": ("DE", "FR", "NL")[store % 3]}
            frames.append(frame(sales.round(2), **labels))
    return pl.concat(frames)


def weeks(sales, first, stop=None):
    """The rows of these weeks since MONDAY."""
    number = (pl.col("date") - MONDAY).dt.total_days() // 7
    return sales.filter(number >= first, number < (first + 1 if stop is None else stop))


def week(number):
    return MONDAY + timedelta(weeks=number)

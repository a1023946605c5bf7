import time
from dataclasses import replace

import numpy as np
import polars as pl

import storecast as sc
from benchmarks.tasks import wql
from benchmarks.track import table
from storecast.core.quantiles import DECILES
from storecast.core.threads import limit_threads

READ = {"keys": "store", "attributes": "store_type,assortment", "influencers": "promo,school_holiday", "open": "open"}
MODEL, DAYS = sc.models.Structural(), 30


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def updates(panel, stop):
    """The fit after 30 daily updates, a fresh one, and the mean seconds of each."""
    fitted, laps = MODEL.fit(panel.until(stop - DAYS), DAYS), []
    for day in range(stop - DAYS, stop):
        fitted, seconds = timed(fitted.update, panel.until(day + 1).since(day))
        laps.append(seconds)
    fresh = [timed(MODEL.fit, panel.until(stop), DAYS) for _ in range(3)]
    return fitted, fresh[0][0], np.mean(laps), np.median([seconds for _, seconds in fresh])


def simulated(step, series, periods):
    """With a weekly and a yearly season, and for hours a daily one."""
    rng, per_day = np.random.default_rng(0), 24 if step == "1h" else 1
    days = np.arange(periods) / per_day
    logs = sum(size * np.sin(2 * np.pi * days / cycle) for size, cycle in ((0.2, 365.25), (0.2, 7), (0.5, 1)))
    sales = 100 * np.exp(logs + 1e-4 * days + rng.normal(0, 0.1, (series, periods)))
    start = pl.datetime(2010, 1, 1)
    dates = pl.select(start.dt.offset_by(pl.format("{}" + step[1:], pl.int_range(periods)))).to_series()
    table = pl.DataFrame({"date": pl.concat([dates] * series), "sales": sales.ravel()})
    return sc.read(table.with_columns(store=np.repeat(np.arange(series), periods).astype(str)), keys="store")


def race(track):
    """`structural`, on one thread."""
    panel = sc.read(
        track.data / "data" / "rossmann_all.parquet", target="sales", absent="missing", country="DE", **READ
    )
    with limit_threads(1):
        updates(panel.take(slice(20)), panel.periods - DAYS)  # which loads the kernels
        rows = []
        for stop in range(panel.periods - DAYS, 0, -60)[:5]:
            *fits, update, fresh = updates(panel, stop)
            losses = [wql(fit.forecast().quantiles(DECILES), panel.sales[:, stop : stop + DAYS]) for fit in fits]
            figures = (
                f"{losses[0] / losses[1]:.3f}",
                f"{1e3 * update:.0f}",
                f"{1e3 * fresh:.0f}",
                f"{update / fresh:.2f}",
            )
            rows.append([panel.calendar.date(stop - 1), *figures])
        table(
            ["rossmann_all, 30 daily updates to", "WQL over a fresh fit's", "ms an update", "ms a fit", "ratio"], rows
        )
        print()
        long = simulated("1d", 300, 16 * 365)
        laps = [(years, *updates(long.since(long.periods - 365 * years), 365 * years)[2:]) for years in (2, 4, 8, 16)]
        rows = [[years, f"{1e3 * update:.0f}", f"{1e3 * fresh:.0f}"] for years, update, fresh in laps]
        table(["years of 300 daily series", "ms an update", "ms a fit"], rows)
        print()
        hourly, rows = simulated("1h", 1, 8 * 8766), []
        gappy = replace(
            hourly, sales=np.where(np.random.default_rng(0).random(hourly.sales.shape) < 0.3, np.nan, hourly.sales)
        )
        for name, each in (("8 years of hours", hourly), ("the same, with 30% missing", gappy)):
            models = MODEL, sc.models.Structural(minibatch=4000)
            fits = [min((timed(model.fit, each, 168) for _ in range(3)), key=lambda lap: lap[1]) for model in models]
            moves = np.abs(fits[1][0].forecast().mean / fits[0][0].forecast().mean - 1)
            rows.append(
                [name, f"{moves.mean():.2%}", f"{moves.max():.2%}", *(f"{1e3 * seconds:.0f}" for _, seconds in fits)]
            )
        table(["`minibatch=4000`", "mean distance", "greatest", "ms, full fit", "ms, minibatches"], rows)

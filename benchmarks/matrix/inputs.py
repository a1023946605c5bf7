"""A chain of pharmacies, which no other race uses and nothing was tuned on."""

from datetime import datetime
from threading import Lock

import numpy as np
import polars as pl

PERIODS = {"hour": 1008, "day": 730, "week": 156, "month": 60}
HORIZONS = {"hour": 168, "day": 30, "week": 16, "month": 12}
EVERY = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo"}
CYCLES = {"hour": (24, 168), "day": (7, 365.25), "week": (52.18,), "month": (12,)}
RANGES = 20
_making = Lock()


def sales_file(track, step, count):
    """With promotions ahead, in rows that have no sales. Beside it lie a plan, two forecasts, and the last period."""
    with _making:
        if not (path := track.scratch / f"{step}-{count}.parquet").exists():
            sales = _invented(step, count)
            last = sales.drop_nulls()["date"].max()
            sales.filter(date=last).write_parquet(path.with_suffix(".last.parquet"))
            sales.select(pl.col("date").unique().sort().tail(2), promo=1).write_parquet(
                path.with_suffix(".plan.parquet")
            )
            recent = sales.filter(
                pl.col("date").is_in(sales.drop_nulls()["date"].unique().sort().tail(HORIZONS[step]).implode())
            )
            for name, factor in (("ours", 0.9), ("theirs", 1.2)):
                recent.select("branch", "range", "date", forecast=factor * pl.col("units")).write_parquet(
                    path.with_suffix(f".{name}.parquet")
                )
            sales.write_parquet(path)
    return path


def _invented(step, count):
    rng, length = np.random.default_rng(count), PERIODS[step] + HORIZONS[step]
    branch, kind, time = *np.divmod(np.arange(count), RANGES), np.arange(length, dtype=np.float32)
    seasons = sum(0.3 * np.sin(2 * np.pi * (time / cycle + rng.random((RANGES, 1)))) for cycle in CYCLES[step])
    promo = (rng.random((RANGES, length)) < 0.15)[kind]
    level = np.where(kind % 4 == 3, -1, 3.5) + rng.normal(0, 0.7, count)  # a quarter are slow movers
    rate = np.exp(level[:, None] + seasons[kind] + 0.4 * promo + rng.normal(0, 0.2, (count, 1)) * time / length)
    units = rng.poisson(rate).astype(np.float32)
    units[:, PERIODS[step] :] = np.nan
    opened = np.where(branch % 9 == 8, rng.integers(PERIODS[step] - 8, size=branch[-1] + 1)[branch], 0)
    row, column = (each.astype(np.uint32) for each in np.nonzero(time >= opened[:, None]))
    dates = pl.select(
        pl.lit(datetime(2019, 4, 1)).dt.offset_by(pl.format("{}" + EVERY[step][1:], pl.int_range(length)))
    )
    labels = {"region": branch // 2 % 7, "branch": branch, "range": kind}
    texts = {
        name: pl.Series([f"{name[0]}{each}" for each in values], dtype=pl.Categorical)
        for name, values in labels.items()
    }
    return pl.DataFrame(texts)[row].with_columns(
        date=dates.to_series().cast(pl.Datetime if step == "hour" else pl.Date).gather(column),
        promo=promo[row, column].astype(np.int8),
        units=pl.Series(units[row, column], nan_to_null=True),
    )

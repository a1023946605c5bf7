import json

import polars as pl

from benchmarks.track import table

SAMPLE = 40  # series on which Prophet is timed
MODELS = [("auto", {}), ("structural", {}), ("structural", {"plain": True}), ("explainable", {})]
TASKS = {
    "walmart": (16, {"keys": "store,dept", "attributes": "store_type", "influencers": "is_holiday", "country": "US"}),
    "rossmann_all": (
        30,
        {
            "keys": "store",
            "attributes": "store_type,assortment",
            "influencers": "promo,school_holiday",
            "open": "open",
            "country": "DE",
        },
    ),
}


def race(track):
    """Fit and nine quantiles, from data in memory, a series. One thread each, unless the column says two."""
    rows = []
    for name, (horizon, options) in TASKS.items():
        path, sample = track.data / "data" / f"{name}.parquet", track.scratch / "sample.parquet"
        _sample(pl.read_parquet(path), horizon, options).write_parquet(sample)
        holidays = options["country"] if "open" in options else ""  # Prophet's holidays match only daily dates
        prophet = track.peer("prophet_fitting.py", sample, horizon, holidays, threads=1)
        rows.append([name, "Prophet", f"{1e6 * prophet.reported:,.0f}", "", "", f"{prophet.gigabytes:.2f}"])
        for model, settings in MODELS:
            lap = track.ours("fitting.py", path, horizon, json.dumps(options), model, json.dumps(settings))
            one, two = map(float, lap.output.split())
            figures = f"{1e6 * one:.0f}", f"{prophet.reported / one:,.0f}", f"{one / two:.2f}", f"{lap.gigabytes:.2f}"
            rows.append([name, ", ".join([model, *settings]), *figures])
    table(["data", "model", "µs a series", "times Prophet's speed", "two threads over one", "peak GB"], rows)


def _sample(sales, horizon, options):
    """Series that run to the end. Closed days are left empty, as Prophet's docs advise."""
    keys = options["keys"].split(",")
    last_days = sales["date"].unique().sort()[-horizon:].implode()
    live = sales.filter(pl.col("date").is_in(last_days)).group_by(keys).len().filter(len=horizon)
    chosen = live.select(keys).sort(keys).sample(SAMPLE, seed=0).with_row_index("series")
    y = pl.when(pl.col(options["open"]) == 1).then("sales") if "open" in options else pl.col("sales")
    rows = sales.join(chosen, on=keys).sort("series", "date")
    return rows.select("series", *options["influencers"].split(","), ds="date", y=y)

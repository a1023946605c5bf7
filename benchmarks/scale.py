import polars as pl

from benchmarks.track import STORECAST, median, table

READ = ("--keys", "store,department", "--attributes", "country,universe", "--threads", 2)
FORECAST = ("forecast", "--model", "structural")
TOTALS = ("--totals", "store", "--totals", "department", "--totals", "country")
JOBS = [
    *((stores, (*FORECAST, "--no-clean")) for stores in (103, 345, 1049)),
    (1049, FORECAST),
    (1049, ("clean",)),
    (1049, (*FORECAST, *TOTALS, "--reconcile", "mint")),
]


def race(track):
    """A simulated chain of 417 weeks, from Parquet to Parquet, beside polars reading and sorting it. Two threads."""
    rows = []
    for stores, job in JOBS:
        path = track.chain(f"chain-{stores}.parquet", "--stores", stores)
        pairs = [
            (track.ours("reference_read.py", path), track.run(STORECAST, *job, path, *READ, "--out", "out.parquet"))
            for _ in range(3)
        ]
        reference, ours = map(median, zip(*pairs, strict=True))
        series = pl.scan_parquet(path).select("store", "department").unique().collect().height
        figures = ours.seconds, ours.gigabytes, reference.reported, ours.seconds / reference.reported
        shown = " ".join(word for word in job if word not in FORECAST[1:]).replace(" ".join(TOTALS), "--totals ...")
        rows.append([f"`{shown}`", f"{series:,}", *(f"{x:.2f}" for x in figures)])
    table(["command", "series", "seconds", "peak GB", "reference read, seconds", "ratio"], rows)

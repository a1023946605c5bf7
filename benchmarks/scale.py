import polars as pl

from benchmarks.track import STORECAST, median, table

OPTIONS = ("--keys", "store,department", "--attributes", "country,universe", "--model", "structural", "--threads", 2)


def race(track):
    """A simulated chain of 417 weeks, from Parquet to Parquet, beside polars reading and sorting it. Two threads."""
    rows = []
    for stores in (103, 345, 1049):
        path = track.chain(f"chain-{stores}.parquet", "--stores", stores)
        pairs = [
            (
                track.ours("reference_read.py", path),
                track.run(STORECAST, "forecast", path, *OPTIONS, "--out", "forecast.parquet"),
            )
            for _ in range(3)
        ]
        reference, ours = map(median, zip(*pairs, strict=True))
        series = pl.read_parquet(track.scratch / "forecast.parquet").n_unique(["store", "department"])
        figures = ours.seconds, 1e3 * ours.seconds / series, ours.gigabytes, reference.reported
        rows.append([f"{series:,}", *(f"{x:.2f}" for x in (*figures, ours.seconds / reference.reported))])
    table(["series", "seconds", "ms a series", "peak GB", "reference read, seconds", "ratio"], rows)

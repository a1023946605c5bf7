import polars as pl

from benchmarks.track import STORECAST, median, table

SERIES = {"walmart": {"store": "1", "dept": "1"}, "rossmann": {"store": "100"}}


def race(track):
    """One series, from the start of the process to its end. Prophet only fits; storecast also writes a forecast."""
    rows = []
    for name, labels in SERIES.items():
        sales = pl.read_parquet(track.data / "data" / f"{name}.parquet").filter(**labels).select("date", "sales")
        sales.write_csv(path := track.scratch / "one.csv")
        pairs = [
            (track.run(STORECAST, "forecast", path, "--out", "forecast.csv"), track.peer("prophet_once.py", path))
            for _ in range(11)
        ]
        laps = map(median, zip(*pairs, strict=True))
        rows.append([f"{name}, {len(sales)} rows", *(f"{x:.2f}" for lap in laps for x in (lap.seconds, lap.gigabytes))])
    table(["series", "storecast, seconds", "peak GB", "Prophet, seconds", "peak GB"], rows)

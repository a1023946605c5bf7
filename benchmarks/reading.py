import polars as pl

from benchmarks.track import table

SPELLINGS = {
    "clean": {},
    "`;`, decimal commas, day first": {"separator": ";", "decimal_comma": True, "date_format": "%d/%m/%Y"},
}


def race(track):
    """A chain's CSV becomes a Panel, with no options, beside a bare polars.read_csv of the clean file. Two threads."""
    rows = []
    for stores in (105, 1049):
        chain, clean = track.chain(f"chain-{stores}.parquet", "--stores", stores), track.scratch / "clean.csv"
        pl.scan_parquet(chain).sink_csv(clean)
        count = pl.scan_parquet(chain).select(pl.len()).collect().item()
        for name, spelling in SPELLINGS.items():
            pl.scan_parquet(chain).sink_csv(path := track.scratch / "spelt.csv", **spelling)
            pairs = [
                (track.ours("reading.py", path, "storecast"), track.ours("reading.py", clean, "polars"))
                for _ in range(5)
            ]
            ours, bare = (sorted(laps, key=lambda lap: lap.reported)[2] for laps in zip(*pairs, strict=True))
            figures = ours.reported, ours.gigabytes, bare.reported, ours.reported / bare.reported
            rows.append([f"{count:,}", name, *(f"{x:.2f}" for x in figures)])
    table(["rows", "spelling", "seconds", "peak GB", "read_csv, seconds", "ratio"], rows)

import tomllib

import numpy as np
import polars as pl

import storecast as sc
from benchmarks.track import table


def race(track):
    """Each real data set, saved as CSV and as xlsx and read with no options, against its Parquet with named columns."""
    tasks, rows = tomllib.loads((track.data / "tasks.toml").read_text()), []
    for path in sorted((track.data / "data").glob("*.parquet")):
        keys, sales = tasks[path.stem.removesuffix("_all")]["keys"], pl.read_parquet(path)
        sales.write_csv(track.scratch / "sales.csv")
        sales.write_excel(track.scratch / "sales.xlsx")
        found = [sc.read(track.scratch / f"sales.{suffix}") for suffix in ("csv", "xlsx")]
        named = sc.read(path, date="date", target="sales", keys=keys)
        same = ["right" if _same(panel, named, keys) else "WRONG" for panel in found]
        rows.append([path.stem, *same, f"`{found[0].notes[0].message.removeprefix('read as ')}`"])
    table(["data", "CSV", "xlsx", "read as"], rows)


def _same(panel, named, keys):
    order = panel.labels.grouped(keys)[1].argsort()
    same_frame = panel.calendar == named.calendar and panel.sales.shape == named.sales.shape
    return same_frame and np.allclose(panel.sales[order], named.sales, rtol=1e-9, equal_nan=True)

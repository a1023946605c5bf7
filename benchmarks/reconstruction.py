import numpy as np
import polars as pl

import storecast as sc
from benchmarks.tasks import load_tasks, wape
from benchmarks.track import table

HIDDEN = {"walmart": (8, 52), "rossmann": (56, 364), "retail_australia": (2, 12)}  # periods: 8 weeks, and a year
PLACES = 5


def race(track):
    """Eight weeks of every series are declared a lockdown, at five places after the first year, and reconstructed."""
    tasks, rows = load_tasks(track), []
    for name, (length, year) in HIDDEN.items():
        panel = tasks[name].panel
        panel = panel.until(panel.calendar.periods_until(np.datetime64("2020-01-01"))) if length == 2 else panel
        starts = np.linspace(year + length, panel.periods - 2 * length, PLACES).astype(int)
        ours, line, last_year = np.mean([_errors(panel, start, start + length, year) for start in starts], axis=0)
        rows.append([name, *(f"{x:.4f}" for x in (ours, line, last_year)), f"{ours / min(line, last_year):.2f}"])
    table(["data", "WAPE", "linear interpolation", "last year's values", "ratio to the better"], rows)


def _errors(panel, start, stop, year):
    first, last = panel.calendar.edges(start, stop)[[0, -1]].astype("M8[D]") - np.array([0, 1])
    lockdown = pl.DataFrame({"start": [str(first)], "end": [str(last)]})
    actual, rest = panel.sales[:, start:stop], panel.sales.copy()
    rest[:, start:stop] = np.nan
    known = [np.flatnonzero(~np.isnan(row)) for row in rest]
    line = np.array(
        [
            np.interp(range(start, stop), at, row[at]) if len(at) else np.zeros(stop - start)
            for at, row in zip(known, rest, strict=True)
        ]
    )
    last_year = rest[:, start - year : stop - year]
    ours = sc.clean(panel, disruptions=lockdown).panel.sales[:, start:stop]
    return [wape(each, actual) for each in (ours, line, np.where(np.isnan(last_year), line, last_year))]

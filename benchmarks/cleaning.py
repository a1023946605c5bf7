from statistics import geometric_mean

import numpy as np
import polars as pl

import storecast as sc
from benchmarks.tasks import load_tasks
from benchmarks.track import table

CUTOFFS = 12


def race(track):
    """Real sales with cleaning and without, over twelve cutoffs in the later half of each, and what it finds."""
    rows, ratios = [], []
    for name, task in load_tasks(track).items():
        panel = task.panel
        lengths = np.linspace(panel.periods // 2, panel.periods - task.horizon, CUTOFFS).astype(int)
        cutoffs = [panel.calendar.date(length - 1) for length in lengths]
        cleaned, raw = (
            sc.backtest(panel, "structural", task.horizon, cutoffs=cutoffs, clean=clean).summary()["wql"][0]
            for clean in (True, False)
        )
        found = sc.clean(panel)
        stretches = found.detected.to_polars()
        spring = stretches.filter(pl.col("start") <= pl.date(2020, 4, 30), pl.col("end") >= pl.date(2020, 4, 1))
        christmas = stretches.filter(
            pl.col("change") > 0, (pl.col("start").dt.month() == 12) | (pl.col("end").dt.month() == 12)
        )
        shares = (f"{(found.panel.repairs == reason).mean():.2%}" for reason in (1, 3))
        ratios.append(cleaned / raw)
        rows.append([name, f"{ratios[-1]:.3f}", *shares, len(spring), len(christmas)])
    rows.append(["all", f"{geometric_mean(ratios):.3f}", "", "", "", ""])
    table(
        ["data", "WQL over `--no-clean`'s", "outliers", "disrupted", "found in April 2020", "surges in December"], rows
    )

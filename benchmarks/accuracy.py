import csv
import sys
from statistics import fmean, geometric_mean

from benchmarks.track import STORECAST, table

RATIOS = ("vs_prophet", "vs_chronos2", "vs_best")


def race(track):
    """Weighted quantile loss on real sales, and its ratio to each peer's recorded score. Below 1 is better."""
    scores = track.scratch / "scores.csv"
    track.run(sys.executable, "-B", track.data / "yardstick.py", "--program", STORECAST, "--out", scores)
    with scores.open() as file:
        tasks = list(csv.DictReader(file))
    rows = [
        [
            task["task"],
            *(f"{float(task[name]):.4f}" for name in ("wape", "wql")),
            f"{float(task['cover80']):.0%}",
            f"{float(task['bias']):+.1%}",
            *(f"{float(task[name]):.2f}" for name in RATIOS),
            task["best"],
        ]
        for task in tasks
    ]
    coverage = fmean(float(task["cover80"]) for task in tasks)
    means = (f"{geometric_mean(float(task[name]) for task in tasks):.3f}" for name in RATIOS)
    rows.append(["all", "", "", f"{coverage:.1%}", "", *means, ""])
    table(["task", "WAPE", "WQL", "in p10..p90", "bias", "to Prophet", "to Chronos-2", "to the best", "best"], rows)

import numpy as np
import polars as pl

from benchmarks.accuracy import yardstick
from benchmarks.track import table

TASKS = ("walmart", "rossmann", "pasta", "retail_australia")


def race(track):
    """WQL, and CPU seconds for a cutoff on one thread. Ours count the start and the reading, GluonTS's neither."""
    track.run(track.peers, "-B", track.data / "peers.py", "deepar", *TASKS, "--out", "gluonts.csv", threads=1)
    scores = pl.read_csv(track.scratch / "gluonts.csv").group_by("task").agg(pl.mean("wql", "cpu_s"))
    theirs = np.array([scores.filter(task=task).row(0)[1:] for task in TASKS])
    seeds = [yardstick(track, *TASKS, "--model", "deepar", f"--extra=--seed {seed}") for seed in range(3)]
    ours, losses = seeds[0].select("wql", "cpu_s").to_numpy(), np.array([each["wql"] for each in seeds])
    ratios, apart = ours / theirs, losses.max(axis=0) / losses.min(axis=0) - 1
    rows = [
        [task, f"{a[0]:.4f}", f"{b[0]:.4f}", f"{r[0]:.2f}", f"{a[1]:.1f}", f"{b[1]:.1f}", f"{r[1]:.2f}", f"{d:.1%}"]
        for task, a, b, r, d in zip(TASKS, ours, theirs, ratios, apart, strict=True)
    ]
    loss, seconds = np.exp(np.log(ratios).mean(axis=0))
    rows.append(["geometric mean", "", "", f"{loss:.2f}", "", "", f"{seconds:.2f}", ""])
    table(["task", "WQL", "GluonTS's", "ratio", "seconds", "GluonTS's", "ratio", "three seeds differ by"], rows)

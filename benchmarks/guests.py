import numpy as np

from benchmarks.accuracy import yardstick
from benchmarks.track import table

RUNS = {
    "`deepar`": ("--model", "deepar"),
    "`lstm`": ("--model", "lstm"),
    "`auto` and `deepar`": ("--extra=--set also=deepar",),
    "`auto` and `chronos`": ("--extra=--set also=chronos",),
}


def race(track):
    """WQL as a ratio to that of `auto` alone, and CPU seconds for one cutoff of every task, on one thread."""
    alone = yardstick(track)
    rows = [["`auto`", *["1"] * (len(alone) + 1), f"{alone['cpu_s'].sum():.0f}"]]
    for name, flags in RUNS.items():
        found = yardstick(track, *flags)
        ratios = (found["wql"] / alone["wql"]).to_numpy()
        rows.append(
            [name, *(f"{x:.3f}" for x in (*ratios, np.exp(np.log(ratios).mean()))), f"{found['cpu_s'].sum():.0f}"]
        )
    table(["", *alone["task"], "all", "seconds"], rows)

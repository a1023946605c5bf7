import sys

import polars as pl

from benchmarks.track import STORECAST, table

COUNTS = ("pasta", "carparts")  # whose ranges hold whole numbers, and so more than they promise
PEERS = ("chronos2", "statsforecast", "mlforecast", "deepar", "prophet", "recent", "seasonal_naive")


def yardstick(track, *flags):
    """A row of figures for each task, from the command line on one thread."""
    scores = track.scratch / "scores.csv"
    track.run(
        sys.executable, "-B", track.data / "yardstick.py", *flags, "--program", STORECAST, "--out", scores, threads=1
    )
    return pl.read_csv(scores)


def race(track):
    """Weighted quantile loss on real sales, and its ratio to each peer's recorded score. Below 1 is better."""
    theirs = pl.read_csv(track.data / "peer_scores.csv").pivot(
        "peer", index="task", values="wql", aggregate_function="mean"
    )
    ours = yardstick(track).join(theirs, "task", maintain_order="left")
    ratios = ours.select(*(pl.col("wql").truediv(peer).alias(peer) for peer in PEERS), "vs_best")
    rows = [
        [task, f"{wql:.4f}", f"{cover:.0%}", f"{bias:+.1%}", *(f"{ratio:.2f}" for ratio in each)]
        for (task, wql, cover, bias), each in zip(
            ours.select("task", "wql", "cover80", "bias").rows(), ratios.rows(), strict=True
        )
    ]
    coverage = ours.filter(~pl.col("task").is_in(COUNTS))["cover80"].mean()
    means = (f"{mean:.3f}" for mean in ratios.select(pl.all().log().mean().exp()).row(0))
    rows.append(["all", "", f"{coverage:.1%}", f"{ours['bias'].abs().median():.1%}", *means])
    table(["task", "WQL", "in p10..p90", "bias", *PEERS, "the best"], rows)

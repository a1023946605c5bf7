import polars as pl

from benchmarks.accuracy import yardstick
from benchmarks.track import table


def race(track):
    """CPU seconds for the whole yardstick, on one thread. Ours count a start for each fold, Chronos-2's none."""
    track.run(track.peers, "-B", track.data / "peers.py", "chronos2", "--out", "chronos.csv", threads=1)
    theirs = pl.read_csv(track.scratch / "chronos.csv").group_by("task").agg(folds=pl.len(), theirs=pl.sum("cpu_s"))
    both = yardstick(track).join(theirs, "task", maintain_order="left")
    both = both.select("task", (pl.col("cpu_s") * pl.col("folds")).alias("ours"), "theirs")
    rows = [*both.rows(), ("all", both["ours"].sum(), both["theirs"].sum())]
    table(
        ["task", "auto", "Chronos-2", "ratio"], [[task, f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}"] for task, a, b in rows]
    )

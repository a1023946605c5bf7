from benchmarks.scale import READ
from benchmarks.track import STORECAST, table


def race(track):
    """The simulated chain of 51,000 series, on two threads."""
    path = track.chain("chain-1049.parquet", "--stores", 1049)
    whole = track.run(STORECAST, "forecast", path, *READ, "--model", "deepar", "--out", "out.parquet")
    fit, update = map(float, track.ours("warm_update.py", path).output.split()[-2:])
    table(
        ["Parquet to Parquet, seconds", "peak GB", "`fit`, seconds", "`update` with a week, seconds", "ratio"],
        [[f"{whole.seconds:.1f}", f"{whole.gigabytes:.1f}", f"{fit:.1f}", f"{update:.1f}", f"{update / fit:.2f}"]],
    )

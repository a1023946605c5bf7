from statistics import mean, median

import polars as pl

from benchmarks.track import STORECAST, table

RUNS = 50


def laps(track, runs=RUNS):
    """Of `add` and of `run`, each week."""
    sales = pl.read_parquet(track.chain("chain-1049.parquet", "--stores", 1049))
    dates = sales["date"].unique().sort()[-runs:]
    sales.filter(pl.col("date") <= dates[0]).write_parquet(track.scratch / "history.parquet")
    for number, date in enumerate(dates[1:], 2):
        sales.filter(date=date).write_parquet(track.scratch / f"added-{number}.parquet")
    del sales
    for number in range(1, runs + 1):
        command = ["add", "chain", f"added-{number}.parquet"] if number > 1 else ["init", "chain", "history.parquet"]
        yield track.run(STORECAST, "workspace", *command), track.run(STORECAST, "workspace", "run", "chain")


def race(track):
    """Fifty weeks of the chain of 51,000 series through the command line, with `auto` on two threads."""
    weeks = list(laps(track))
    forecasts = [track.run(STORECAST, "forecast", "chain-1049.parquet", "--out", "out.parquet") for _ in range(3)]
    fresh, totals = median(lap.seconds for lap in forecasts), [add.seconds + run.seconds for add, run in weeks]
    rows = [["a fresh `forecast`", "", "", f"{fresh:.1f}", "1", f"{forecasts[0].gigabytes:.1f}"]]
    for title, number in (("`init` and the first run", 1), ("the second week", 2), (f"the {RUNS}th", RUNS)):
        (add, run), total = weeks[number - 1], totals[number - 1]
        peak = max(add.gigabytes, run.gigabytes)
        rows.append(
            [title, f"{add.seconds:.1f}", f"{run.seconds:.1f}", f"{total:.1f}", f"{total / fresh:.2f}", f"{peak:.1f}"]
        )
    for title, summary in (("the median week", median), ("the mean, with each quarter's refit", mean)):
        rows.append([title, "", "", f"{summary(totals[1:]):.1f}", f"{summary(totals[1:]) / fresh:.2f}", ""])
    table(["", "`add`, seconds", "`run`", "both", "over a fresh forecast", "peak GB"], rows)
    size = sum(path.stat().st_size for path in (track.scratch / "chain").rglob("*"))
    print(f"\nThe workspace ends with {size / 1e9:.1f} GB.")

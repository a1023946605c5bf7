import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl
from distributed import Client

from benchmarks.track import POOLS, table

WEEKS, SHARDS, RACED = 156, 20, 4
SAMPLES = {1: 4000, 52: 96}  # AutoETS's season, and the series that it gets


@contextmanager
def cluster(track, python, workers):
    """A scheduler's address, and a function for the greatest peak GB of it and its one-thread workers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tcp://127.0.0.1:{(port := free.getsockname()[1])}"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", str(port)], *[["worker", address, "--nthreads", "1", "--no-nanny"]] * workers]
    settings = {"env": os.environ | dict.fromkeys(POOLS, "1"), "cwd": track.scratch, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        processes = [
            stack.enter_context(subprocess.Popen([python, "-m", "dask", *each, *quiet], **settings))
            for each in commands
        ]
        for process in processes:
            stack.callback(process.kill)
        with Client(address, timeout=60) as client:
            client.wait_for_workers(workers)

        def peak():
            lines = (line for each in processes for line in Path(f"/proc/{each.pid}/status").read_text().splitlines())
            return max(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e9

        yield address, peak


def forecast(track, files, model, *flags, python=sys.executable):
    return track.run(python, "-m", "storecast", "forecast", *files, "--model", model, "--out", "out.parquet", *flags)


def series_in(files):
    return sum(pl.scan_parquet(each).select("store", "department").unique().collect().height for each in files)


def sizes(track, files):
    for model, shards in (("structural", SHARDS), ("auto", SHARDS // 2)):
        forecast(track, files[:1], model)
        whole = forecast(track, files[:1], model)
        usual = whole.seconds / series_in(files[:1])
        yield [
            model,
            f"{series_in(files[:1]):,}",
            "no partitions",
            f"{whole.seconds:.1f}",
            f"{1e9 * usual / WEEKS:.0f}",
            1,
            f"{whole.gigabytes:.2f}",
            "",
        ]
        last = (shards, "country", 0) if model == "structural" else (shards, "file", 2)
        for some, by, workers in ((1, "country", 2), (shards, "country", 2), last):
            with ExitStack() as stack:
                address, peak = (
                    stack.enter_context(cluster(track, sys.executable, workers)) if workers else (None, None)
                )
                lap = forecast(
                    track, files[:some], model, "--partition-by", by, *["--cluster", address] * bool(workers)
                )
                each = lap.seconds / (count := series_in(files[:some]))
                figures = (
                    f"{lap.seconds:.1f}",
                    f"{1e9 * each / WEEKS:.0f}",
                    f"{each / usual:.2f}",
                    f"{lap.gigabytes:.2f}",
                )
                yield [
                    model,
                    f"{count:,}",
                    f"by {by}, {'two workers' if workers else 'one process'}",
                    *figures,
                    f"{peak():.2f}" if peak else "",
                ]


def beside_autoets(track, files):
    """The peers' Python has storecast too, so that both use the very same workers."""
    laps, count = [], series_in(files)
    for workers in (1, 2):
        with cluster(track, track.peers, workers) as (address, _):
            flags = "--partition-by", "country", "--cluster", address
            forecast(track, files[:1], "smoothing", *flags, python=track.peers)
            laps.append(forecast(track, files, "smoothing", *flags, python=track.peers).seconds / count)
            yield ["`smoothing`", workers, f"{count:,}", f"{1e3 * laps[-1]:.3f}", ""]
            for season, sample in SAMPLES.items() if workers == 2 else ():
                seconds = track.peer(
                    "autoets_dask.py", address, _whole_series(track, files[0], sample), season, "ets"
                ).reported
                yield [
                    f"AutoETS, season {season}",
                    2,
                    f"{sample:,}",
                    f"{1e3 * seconds / sample:.3f}",
                    f"{seconds / sample / laps[1]:,.0f}",
                ]
    print(f"\nTwo workers are {laps[0] / laps[1]:.2f} times as fast as one.")


def _whole_series(track, file, count):
    """In eight files, with gaps filled, since AutoETS takes none."""
    sales = pl.read_parquet(file).select(
        unique_id=pl.col("store") + pl.col("department"), ds=pl.col("date").cast(pl.Datetime), y="sales"
    )
    long = sales.group_by("unique_id").len().filter(pl.col("len") > 150).sort("unique_id").sample(count, seed=0)
    grid = long.select("unique_id").join(sales.select(pl.col("ds").unique().sort()), how="cross")
    filled = grid.join(sales, ["unique_id", "ds"], "left", maintain_order="left").with_columns(
        pl.col("y").forward_fill().backward_fill()
    )
    (folder := track.scratch / f"sample-{count}").mkdir()
    for number, part in enumerate(filled.iter_slices(len(filled) // 8)):
        part.write_parquet(folder / f"{number}.parquet")
    return folder


def race(track):
    """Shards of the simulated chain, with three years of weeks, from Parquet to Parquet."""
    if not (files := [track.scratch / f"shard-{number}.parquet" for number in range(SHARDS)])[0].exists():
        track.chain("shard.parquet", "--weeks", WEEKS, "--shards", SHARDS)
    header = ["model", "series", "on", "seconds", "ns a cell", "ratio", "client's peak GB", "a worker's"]
    table(header, sizes(track, files))
    print()
    table(["model", "workers", "series", "ms a series", "over ours"], beside_autoets(track, files[:RACED]))

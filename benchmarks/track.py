"""Running a contestant in a process of its own, and measuring it."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
STORECAST = Path(sys.executable).with_name("storecast")
POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")


@dataclass(frozen=True)
class Lap:
    seconds: float  # of the whole process
    gigabytes: float  # its peak memory
    output: str

    @property
    def reported(self) -> float:
        """The seconds that a contestant timed itself, and printed last."""
        return float(self.output.split()[-1])


@dataclass(frozen=True)
class Track:
    data: Path
    peers: Path
    scratch: Path

    def run(self, *command, threads=2) -> Lap:
        environment = os.environ | dict.fromkeys(POOLS, str(threads)) | {"PYTHONDONTWRITEBYTECODE": ""}
        with (self.scratch / "out").open("w+") as out, (self.scratch / "err").open("w+") as err:
            start = time.perf_counter()
            process = subprocess.Popen([*map(str, command)], stdout=out, stderr=err, env=environment, cwd=self.scratch)
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - start, status
            out.seek(0)
            err.seek(0)
            if status:
                raise SystemExit(f"{command} failed:\n{err.read()}")
            return Lap(seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024), out.read())

    def ours(self, script, *arguments, threads=2) -> Lap:
        return self.run(sys.executable, HERE / "ours" / script, *arguments, threads=threads)

    def peer(self, script, *arguments, threads=2) -> Lap:
        return self.run(self.peers, HERE / "peers" / script, *arguments, threads=threads)

    def chain(self, name, *options) -> Path:
        """A simulated chain, made once."""
        if not (path := self.scratch / name).exists():
            self.run(sys.executable, "-B", self.data / "make_chain.py", path, *options)
        return path


def median(laps) -> Lap:
    laps = sorted(laps, key=lambda lap: lap.seconds)
    return laps[len(laps) // 2]


def table(header, rows) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)

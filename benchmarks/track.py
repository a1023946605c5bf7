"""Running a contestant in a process of its own, and measuring it."""

import os
import subprocess
import sys
from dataclasses import dataclass
from itertools import chain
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
        timed = [sys.executable, "-I", HERE / "lap.py", *map(str, command)]
        done = subprocess.run(timed, env=environment, cwd=self.scratch, capture_output=True, text=True)
        if done.returncode not in (0, 3):  # which is a run with an alert
            raise SystemExit(f"{command} failed:\n{done.stderr}")
        output, _, figures = done.stdout.strip().rpartition("\n")
        return Lap(*map(float, figures.split()), output)

    def ours(self, script, *arguments, threads=2) -> Lap:
        return self.run(sys.executable, HERE / "ours" / script, *arguments, threads=threads)

    def peer(self, script, *arguments, threads=2) -> Lap:
        return self.run(self.peers, "-B", HERE / "peers" / script, *arguments, threads=threads)

    def chain(self, name, *options) -> Path:
        """A simulated chain, made once."""
        if not (path := self.scratch / name).exists():
            self.run(sys.executable, "-B", self.data / "make_chain.py", path, *options)
        return path


def median(laps) -> Lap:
    laps = sorted(laps, key=lambda lap: lap.seconds)
    return laps[len(laps) // 2]


def table(header, rows) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)

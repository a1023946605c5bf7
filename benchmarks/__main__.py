"""Race storecast against its peers, side by side: python -m benchmarks DATA [RACE ...] --peers PYTHON"""

import argparse
import os
import platform
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.track import Track

RACES = [
    "accuracy",
    "parts",
    "chronos",
    "mlforecast",
    "deepar",
    "deepar_chain",
    "gpu",
    "article",
    "guests",
    "paper",
    "sampler",
    "online",
    "stability",
    "monitoring",
    "routine",
    "service",
    "cluster",
    "matrix",
    "fitting",
    "contest",
    "report",
    "scale",
    "startup",
    "reading",
    "formats",
    "reconstruction",
    "troubles",
    "cleaning",
    "totals",
    "mint",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder with tasks.toml, data/, yardstick.py and make_chain.py")
parser.add_argument("races", nargs="*", help=", ".join(RACES))
parser.add_argument("--peers", type=Path, required=True, help="the Python in which the peers are installed")
arguments = parser.parse_args()
if not (arguments.data / "tasks.toml").is_file():
    parser.error(f"{arguments.data} has no tasks.toml. Name the yardstick's folder with DATA=")
if unknown := set(arguments.races) - set(RACES):
    parser.error(f"there is no race called {min(unknown)}")

print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
with tempfile.TemporaryDirectory() as scratch:
    track = Track(arguments.data.absolute(), arguments.peers.absolute(), Path(scratch))
    for name in arguments.races or RACES:
        race = import_module(f"benchmarks.{name}").race
        print(f"\n## {name}\n\n{race.__doc__}\n", flush=True)
        race(track)

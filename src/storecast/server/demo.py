"""The simulated chain, with some weeks of runs behind it, in the browser."""

from pathlib import Path

import polars as pl

from storecast.api.demo import EXAMPLES
from storecast.api.simulation import simulate
from storecast.server.serving import serve
from storecast.workspace.store import is_workspace
from storecast.workspace.workspace import Workspace

WEEKS = 8


def serve_demo(folder: Path, seed: int, port: int) -> None:
    if not is_workspace(folder):
        print(f"Replaying {WEEKS} weeks of a simulated sports chain in {folder}", flush=True)
        chain, date = simulate("chain", seed), pl.col("date")
        first, *later = chain.drop_nulls("sales")["date"].unique().sort()[-WEEKS - 1 :]
        workspace = Workspace.init(
            folder, chain.filter(date <= first), future=chain.drop("sales"), **EXAMPLES["chain"][1]
        )
        workspace.run()
        for week in later:
            workspace.add(chain.filter(date == week, (pl.col("store") != "ES04") | (date < later[-1])))
            workspace.run()
    serve(folder, "127.0.0.1", port, sign_in=True)

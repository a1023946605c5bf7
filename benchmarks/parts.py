import numpy as np
import polars as pl

import storecast as sc
from benchmarks.tasks import load_tasks, wql
from benchmarks.track import table
from storecast.core.quantiles import DECILES
from storecast.models.registry import model_class

VARIANTS = {
    "auto": sc.models.Auto(),
    "auto, with no backtest": sc.models.Auto(backtest=False),
    **{
        f"auto, without {name}": sc.models.Auto(without=name)
        for name in ("boosted", "smoothing", "theta", "intermittent")
    },
    **{
        name: model_class(name)()
        for name in ("structural", "boosted", "theta", "smoothing", "intermittent", "explainable")
    },
}


def race(track):
    """WQL over Chronos-2's, for the ensemble less each part, and for each model alone."""
    tasks, peers = load_tasks(track), pl.read_csv(track.data / "peer_scores.csv").filter(peer="chronos2")
    rows = []
    for label, model in VARIANTS.items():
        ratios = []
        for name, task in tasks.items():
            splits = map(task.split, task.cutoffs)
            losses = [wql(model.fit(past, task.horizon).forecast().quantiles(DECILES), sold) for past, sold in splits]
            ratios.append(np.mean(losses) / peers.filter(task=name)["wql"].mean())
        rows.append([label, *(f"{ratio:.2f}" for ratio in ratios), f"{np.exp(np.log(ratios).mean()):.3f}"])
    table(["model", *tasks, "all"], rows)

import time

import numpy as np

import storecast as sc
from benchmarks.tasks import load_tasks, wql
from benchmarks.track import table
from storecast.core.quantiles import DECILES
from storecast.core.threads import limit_threads

LARGE = {"cells": 128, "layers": 2, "batch": 1024, "epochs": 5}


def lap(panel, horizon, **settings):
    history = panel.until(panel.periods - horizon)
    start = time.perf_counter()
    deciles = sc.models.DeepAR(**settings).fit(history, horizon).forecast().quantiles(DECILES)
    return time.perf_counter() - start, wql(deciles, panel.sales[:, -horizon:])


def race(track):
    """`deepar`, from a panel to its quantiles, with two threads and with a CUDA device beside them."""
    import torch

    if not torch.cuda.is_available():
        print("There is no CUDA device.")
        return
    tasks = load_tasks(track, ("walmart", "rossmann"))
    panels = {name: (task.panel, task.horizon, {}) for name, task in tasks.items()}
    chain = track.chain("chain-1049.parquet", "--stores", 1049)
    panels["the chain"] = sc.read(chain, keys="store,department", attributes="country,universe"), 16, {}
    panels["walmart, a large network"] = *panels["walmart"][:2], LARGE
    rows = []
    with limit_threads(2):
        for panel, horizon, settings in panels.values():  # which loads the kernels
            lap(panel.take(np.arange(50)), horizon, **settings | {"epochs": 1})
        for name, (panel, horizon, settings) in panels.items():
            (cpu, cpu_loss), (gpu, gpu_loss) = (lap(panel, horizon, gpu=each, **settings) for each in (False, True))
            rows.append([name, f"{cpu:.1f}", f"{gpu:.1f}", f"{cpu / gpu:.1f}", f"{cpu_loss:.4f}", f"{gpu_loss:.4f}"])
    table([torch.cuda.get_device_name(), "seconds, CPU", "GPU", "ratio", "WQL, CPU", "GPU"], rows)

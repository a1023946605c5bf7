from dataclasses import replace

import numpy as np

import storecast as sc
from benchmarks.tasks import load_tasks, wape
from benchmarks.track import table


def race(track):
    """The forecast's WAPE with a trouble planted in the history, over its WAPE on the untouched data."""
    tasks, rows = load_tasks(track), []
    for name, plant in (("walmart", _lockdown), ("rossmann", _lockdown), ("walmart", _opening)):
        task = tasks[name]
        for length in task.cutoffs:
            history, actual = task.split(length)
            sales, scored = plant(history, np.random.default_rng(0))
            planted, actual = replace(history, sales=sales), np.where(scored[:, None], actual, np.nan)
            row = [name, plant.__doc__, history.calendar.date(length - 1)]
            for model in ("auto", "structural"):
                untouched, cleaned, raw = (
                    wape(sc.forecast(panel, task.horizon, model, clean=clean).quantiles([0.5])[..., 0], actual)
                    for panel, clean in ((history, True), (planted, True), (planted, False))
                )
                row += [f"{cleaned:.4f}", f"{cleaned / untouched:.3f}", f"{raw / untouched:.2f}"]
            rows.append(row)
    figures = ["ratio", "with `--no-clean`"]
    table(["data", "trouble", "cutoff", "WAPE, `auto`", *figures, "WAPE, `structural`", *figures], rows)


def _lockdown(history, rng):
    """lockdown"""
    week, stores, sales = (
        7 if history.calendar.step == "day" else 1,
        history.labels["store"].codes,
        history.sales.copy(),
    )
    hit = rng.permutation(stores.max() + 1)[stores] % (3 if len(history.labels.keys) > 1 else 1) == 0
    sales[hit, -52 * week : -44 * week] *= rng.uniform(0.05, 0.4, stores.max() + 1)[stores][hit, None]
    return sales, np.ones(len(sales), bool)


def _opening(history, rng):
    """new stores"""
    stores, sales = history.labels["store"].codes, history.sales.copy()
    new = rng.permutation(stores.max() + 1)[stores] % 5 == 0
    sales[new, :-6] = np.nan
    return sales, new

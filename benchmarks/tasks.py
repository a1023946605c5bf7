"""The yardstick's tasks, as panels."""

import tomllib
from dataclasses import dataclass

import numpy as np

import storecast as sc


@dataclass(frozen=True)
class Task:
    panel: sc.Panel
    horizon: int
    cutoffs: list[int]  # the lengths of history

    def split(self, length):
        """The history, and the sales that follow, of the series that still sell."""
        history = self.panel.until(length)
        live = np.flatnonzero(~np.isnan(history.sales[:, -self.horizon :]).all(axis=1))
        return history.take(live), self.panel.sales[live, length : length + self.horizon]


def load_tasks(track, names=None) -> dict[str, Task]:
    tasks = {}
    for name, task in tomllib.loads((track.data / "tasks.toml").read_text()).items():
        if names and name not in names:
            continue
        options = {key: task[key] for key in ("keys", "attributes", "influencers", "open", "country") if key in task}
        panel = sc.read(track.data / "data" / f"{name}.parquet", absent="missing", **options)
        tasks[name] = Task(panel, task["horizon"], [panel.periods_until(np.datetime64(c)) for c in task["cutoffs"]])
    return tasks


def wape(forecast, actual):
    return np.nansum(np.abs(np.nan_to_num(forecast) - actual)) / np.nansum(np.abs(actual))


def wql(deciles, actual):
    misses, levels = actual[..., None] - deciles, np.arange(1, 10) / 10
    return np.nansum(2 * np.maximum(levels * misses, (levels - 1) * misses).mean(axis=2)) / np.nansum(np.abs(actual))

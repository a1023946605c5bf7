"""One fit of a panel that is in memory, with its partitions fitted by the workers."""

from dataclasses import replace
from functools import partial
from typing import Any

from storecast.cluster.job import Folder, job_in
from storecast.cluster.partition import Partition, about
from storecast.core.panel import Panel
from storecast.core.places import Place
from storecast.models.base import Model
from storecast.models.fitted import FittedModel, fit
from storecast.models.parted import joined, tasks_of


def fit_on(
    client: Any,
    work_dir: Place,
    model: Model,
    panel: Panel,
    horizon: int,
    by: tuple[str, ...],
    earlier: FittedModel | None,
) -> FittedModel:
    with job_in(work_dir, None, None, client) as job:
        folder, places = job.folder, {}
        for number, task in enumerate(tasks_of(panel, by, earlier)):
            places[Partition(number, by, task.key)] = task.rows
            folder.save(f"panel-{number}", task.panel)
            folder.save(f"earlier-{number}", task.earlier)
        largest_first = sorted(places, key=lambda partition: -len(places[partition]))
        job.each("fit", partial(_fit, model, horizon), largest_first, "Fitting")
        fits = [
            (each.key, rows, folder.load(f"fit-{each.number}", FittedModel, model)) for each, rows in places.items()
        ]
    return joined(panel, by, fits)


def _fit(model: Model, horizon: int, folder: Folder, partition: Partition) -> None:
    number = partition.number
    with about(partition):
        fitted = fit(
            model, folder.load(f"panel-{number}", Panel), horizon, folder.load(f"earlier-{number}", FittedModel, model)
        )
    folder.save(f"fit-{number}", replace(fitted, outlook=None))

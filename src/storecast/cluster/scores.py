"""A backtest's scores over all partitions, from each one's tallies."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from storecast.cluster.job import Folder
from storecast.core.arrays import Floats
from storecast.core.labels import Label, Labels
from storecast.evaluation.metrics import METRICS, Tally


def write_tallies(folder: Folder, name: str, groups: Labels, tallies: Sequence[Tally]) -> str:
    """A tally for each span of dates, all over the same groups."""
    labels = {f"by {label.name}": label.texts() for label in groups.keys}
    sums = np.stack([each.sums for each in tallies], axis=1)
    folder.write(name, [pl.DataFrame(labels | {"sums": sums})])
    own = {str(span): each.local for span, each in enumerate(tallies)}
    folder.write(f"{name}-series", [pl.DataFrame(own | {"group": tallies[0].group_of})])
    return name


def scores_of(folder: Folder, names: Sequence[str]) -> tuple[Labels, dict[str, Floats]]:
    """The groups, and each metric for (groups, spans). A median needs every series' error, of one span at a time."""
    frames = [folder.scan(name).collect() for name in names]
    frame = pl.concat(frames)
    keys = tuple(Label.of(each.name.removeprefix("by "), each.to_list()) for each in frame.drop("sums"))
    groups, group_of = Labels(len(frame), keys).grouped([key.name for key in keys])
    scans, starts = [folder.scan(f"{name}-series") for name in names], np.cumsum([0, *map(len, frames)]).tolist()
    own = pl.concat(scan.select(pl.col("group") + start) for scan, start in zip(scans, starts, strict=False))
    own_group, sums, scored = own.collect()["group"].to_numpy(), frame["sums"].to_numpy(), []
    for span in range(sums.shape[1]):
        local = pl.concat(scans).select(str(span)).collect().to_series().to_numpy()
        scored.append(Tally(sums[:, span], local, own_group).pooled(group_of).metrics())
    return groups, {metric: np.column_stack([each[metric] for each in scored]) for metric in METRICS}

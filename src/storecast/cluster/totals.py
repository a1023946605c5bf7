"""Totals that cross partitions. Each adds its share of the same sample paths, and the ranges come from the sums."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, TypeVar
from zlib import crc32

import numpy as np
import polars as pl

from storecast.cluster.job import Folder
from storecast.core.arrays import Dates, Floats
from storecast.core.distributions import Coupled
from storecast.core.errors import InputError
from storecast.core.forecast import LEVEL, Forecast
from storecast.core.labels import Label, Labels
from storecast.core.sums import Drawn, Stacked, path_count

F = TypeVar("F", bound=Forecast)
BUCKET_VALUES = 50_000_000  # of the paths that one task sums
ROW_GROUP = 512
KEY, ATTRIBUTE = "key ", "attribute "


@dataclass(frozen=True, eq=False)
class Shares:
    """A partition's part in each total, in a file of the job's."""

    file: str
    model: str
    dates: Dates
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Bucket:
    """The totals of one level whose hashes lie in a range."""

    level: str
    low: int
    high: int

    def __str__(self) -> str:
        return f"{crc32(self.level.encode()):x}-{self.low:x}"


class Totals(NamedTuple):
    forecast: Forecast
    order: list[int]  # the places of the keys by which it is sorted
    more: dict[str, Floats]  # the sums of the further arrays, NaN where no partition knows any


def with_own_noise(forecast: F, partition: int) -> F:
    """Paths share their common shocks between partitions, and must not share the rest."""
    joint = forecast.distribution
    return (
        replace(forecast, distribution=replace(joint, partition=partition)) if isinstance(joint, Coupled) else forecast
    )


def series_of(forecast: Forecast) -> Forecast:
    """Without the totals that stand under them, though with their columns."""
    if not forecast.labels.stacked:
        return forecast
    assert isinstance(forecast.distribution, Stacked)
    series = forecast.distribution.parts[0]
    return replace(forecast, labels=forecast.labels.take(slice(len(series.mean))), distribution=series)


def write_shares(folder: Folder, name: str, forecast: Forecast, cells: int, seed: int, **more: Floats) -> Shares | None:
    """`cells` counts those of all partitions' forecasts. Each of `more` has a row for each of this one's."""
    if not forecast.labels.stacked:
        return None
    assert isinstance(forecast.distribution, Stacked)
    series, totals = forecast.distribution.parts
    labels = forecast.labels.take(rows := slice(len(series.mean), None))
    drawn = [paths.astype(np.float32).reshape(len(paths), -1) for _, paths in totals.paths(path_count(cells), seed)]
    columns = {
        **{KEY + label.name: label.texts() for label in labels.keys},
        **{ATTRIBUTE + label.name: label.texts() for label in labels.attributes},
        "level": (levels := labels.keys[-1].texts()),
        "hash": [crc32(repr(identity).encode()) for identity in labels.identities()],
        "mean": totals.mean,
        "paths": np.concatenate(drawn),
        **{name: values[rows] for name, values in more.items()},
    }
    folder.write(
        name, [pl.DataFrame(columns).sort("level", "hash")], row_group_size=ROW_GROUP, compression="uncompressed"
    )
    return Shares(name, forecast.model, forecast.dates, tuple(dict.fromkeys(levels)))


def buckets_of(folder: Folder, shares: tuple[Shares, ...]) -> tuple[Bucket, ...]:
    scans = [folder.scan(each.file) for each in shares]
    counts = pl.concat(scan.select("level", "hash") for scan in scans).unique().group_by("level").len()
    sizes, width = (
        dict(counts.collect(engine="streaming").rows()),
        scans[0].select("paths").head(1).collect().item().len(),
    )

    def ranges(level: str) -> Iterator[Bucket]:
        edges = np.linspace(0, 2**32, -(-sizes[level] * width // BUCKET_VALUES) + 1).astype(np.int64).tolist()
        return (Bucket(level, low, high) for low, high in pairwise(edges))

    return tuple(bucket for level in shares[0].levels for bucket in ranges(level))


def summed(folder: Folder, shares: Sequence[Shares], bucket: Bucket) -> Totals | None:
    """Sorted as the totals of one panel are."""
    if len({each.dates.tobytes() for each in shares}) > 1:
        raise InputError("the plans reach further in some partitions than in others.", "Give a shorter --horizon.")
    within = pl.col("level") == bucket.level, pl.col("hash").is_between(bucket.low, bucket.high, "left")
    scans = [folder.scan(each.file).filter(*within) for each in shares]
    types = scans[0].collect_schema()
    keys, attributes = ([name for name in types if name.startswith(kind)] for kind in (KEY, ATTRIBUTE))
    agreed = (
        pl.when(pl.col(name).n_unique() == 1).then(pl.col(name).first()).otherwise(pl.lit("")) for name in attributes
    )
    groups = pl.concat(scan.select(*keys, *attributes) for scan in scans).group_by(keys).agg(agreed).collect()
    if groups.is_empty():
        return None
    named = (KEY + name + "_" * (name == LEVEL) for name in bucket.level.split(","))
    order = [*dict.fromkeys([*(name for name in named if name in keys), *keys])]
    groups = groups.sort(order)
    numbered, sums = groups.select(keys).with_row_index("row").lazy(), dict[str, Floats]()
    for scan in scans:
        frame = scan.join(numbered, on=keys).collect()
        rows = frame["row"].to_numpy()
        for column in (column for column in frame if column.dtype == pl.Array and len(column)):
            values = column.to_numpy()
            if column.name not in sums:
                sums[column.name] = np.full((len(groups), values.shape[1]), np.nan)
            before = sums[column.name][rows]
            sums[column.name][rows] = np.where(np.isnan(before), values, before + np.nan_to_num(values))

    def labelled(names: list[str], kind: str) -> tuple[Label, ...]:
        return tuple(Label.of(name.removeprefix(kind), groups[name].to_list()) for name in names)

    labels, mean = Labels(len(groups), labelled(keys, KEY), labelled(attributes, ATTRIBUTE)), sums.pop("mean")
    drawn = Drawn(mean, sums.pop("paths").reshape(*mean.shape, -1))
    return Totals(Forecast(shares[0].model, labels, shares[0].dates, drawn), [*map(keys.index, order)], sums)

"""Tables that are each in order, as one. Polars' own merge holds them all in memory, and compares every row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from storecast.cluster.job import Folder

ROW_GROUP, MERGED_ROWS = 2**13, 2**21
LENGTH, TABLE = "\0length", "\0table"


@dataclass(frozen=True)
class Sorted:
    """A table in a file of the job's, beside a list of its series and their numbers of rows."""

    file: str
    rows: int


def write_sorted(folder: Folder, name: str, blocks: Iterable[pl.DataFrame], by: Sequence[int]) -> Sorted:
    """`by` has the places of the columns that it is sorted by."""
    runs: list[pl.DataFrame] = []

    def counted(block: pl.DataFrame) -> pl.DataFrame:
        keys = [pl.nth(place).alias(str(place)) for place in by] or [pl.lit(0)]
        runs.append(block.group_by(keys, maintain_order=True).len(LENGTH))
        return block

    folder.write(name, map(counted, blocks), row_group_size=ROW_GROUP, statistics=False)
    folder.write(f"{name}-runs", runs)
    return Sorted(name, sum(int(each[LENGTH].sum()) for each in runs))


def merged_blocks(folder: Folder, tables: Sequence[Sorted]) -> Iterator[pl.DataFrame]:
    """The series are sorted, and their rows then fetched: for each block, one stretch from each table."""
    listed = (folder.scan(f"{each.file}-runs").with_columns(pl.lit(n).alias(TABLE)) for n, each in enumerate(tables))
    runs = pl.concat(listed).sort(pl.exclude(LENGTH, TABLE), maintain_order=True).select(TABLE, LENGTH).collect()
    table_of, lengths = runs[TABLE].to_numpy(), runs[LENGTH].to_numpy().astype(np.int64)
    cuts = np.flatnonzero(np.diff(lengths.cumsum() // MERGED_ROWS)) + 1
    scans, done = [folder.scan(each.file) for each in tables], np.zeros(len(tables), np.int64)
    for some, sizes in zip(np.split(table_of, cuts), np.split(lengths, cuts), strict=True):
        counts = np.bincount(some, sizes, len(tables)).astype(np.int64)
        frame = pl.concat(scans[n].slice(int(done[n]), int(counts[n])) for n in np.flatnonzero(counts)).collect()
        done += counts
        order, starts = np.argsort(some, kind="stable"), np.empty_like(sizes)
        starts[order] = sizes[order].cumsum() - sizes[order]
        yield frame.rechunk()[np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(len(frame))]

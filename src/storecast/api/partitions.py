"""What the verbs share when they run one partition at a time."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from storecast.api.inputs import check_outputs
from storecast.cluster.delivery import Sink, deliver
from storecast.cluster.job import Folder, Job, job_in
from storecast.cluster.merging import Sorted
from storecast.cluster.panels import Opened, Panels, Usage, panels_of
from storecast.cluster.partition import Partition, about
from storecast.cluster.settings import Partitioning
from storecast.cluster.workers import connected
from storecast.core.errors import InputError, NothingLeft
from storecast.core.notes import EXAMPLES, Note, counted, merged
from storecast.core.panel import Panel
from storecast.core.places import Place, place, version_of
from storecast.core.threads import limit_threads
from storecast.core.version import VERSION
from storecast.models.registry import registered_name
from storecast.results.parted import Held, PartedResult
from storecast.tables.continuing import BESIDE
from storecast.tables.formats import check_format
from storecast.tables.options import ReadOptions
from storecast.tables.sources import expanded, is_stream
from storecast.tables.writing import Sheets, plain_sheets

WHERE = {"cluster", "work_dir", "threads"}  # which change no result
D = TypeVar("D", bound="Done")


@dataclass(frozen=True, eq=False)
class Done:
    """What a partition's task says of it."""

    series: int = 0
    notes: tuple[Note, ...] = ()
    usage: Usage = field(default_factory=Usage)
    skipped: str = ""  # why, if it had nothing to work on


@dataclass(frozen=True, eq=False)
class Finished(Generic[D]):
    done: list[D]  # in the order of the partitions' keys
    notes: tuple[Note, ...]

    def result(self, table: Held, *notes: Note, **more: Held) -> PartedResult:
        series, told = sum(each.series for each in self.done), self.notes + notes
        return PartedResult(table.frame, table.layout, series=series, partitions=len(self.done), notes=told, **more)


@dataclass(frozen=True, eq=False)
class Parted:
    job: Job
    panels: Panels

    def each(self, work: Callable[[Folder, Partition, Panel], D], kind: type[D], doing: str) -> Finished[D]:
        partitions = self.panels.partitions
        results = self.job.each("work", partial(_worked, self.panels.open, work, kind), partitions, doing, kind)
        pairs = sorted(zip(partitions, results, strict=True), key=lambda pair: pair[0].number)
        done, skipped = ([pair for pair in pairs if bool(pair[1].skipped) == which] for which in (False, True))
        if not done:
            raise InputError(skipped[0][1].skipped)
        notes = [
            *self.panels.notes,
            *merged([(str(partition), each.notes) for partition, each in done], sum(each.series for _, each in done)),
            *self.panels.unused([each.usage for _, each in done]),
        ]
        if skipped:
            reason, names = skipped[0][1].skipped.partition("\n")[0].rstrip("."), [str(each) for each, _ in skipped]
            message = f"nothing for {counted(len(names), 'partition')}, where {reason}"
            notes.append(Note("partition_skipped", message, len(names), tuple(names[:EXAMPLES])))
        return Finished([each for _, each in done], tuple(dict.fromkeys(notes)))

    def table(self, sections: Sequence[Sequence[Sorted]], to: Any, sheets: Sheets = plain_sheets) -> Held:
        """With nowhere to go, it is kept in memory."""
        blocks: list[pl.DataFrame] = []
        deliver(self.job, sections, blocks.extend if to is None else to if callable(to) else place(to), sheets)
        return Held(pl.concat(blocks) if blocks else None, sheets)


@contextmanager
def parted(
    sales: Any, run: Any, reading: ReadOptions, models: Sequence[Any], client: Any, *outputs: str | Place | Sink | None
) -> Iterator[Parted]:
    """The job's folder lies by the first of the `outputs` that is a file."""
    check_partitioning(run)
    sources = [sales, *(getattr(reading, name) for name in BESIDE)]
    files = [place(each) for each in outputs if each and not callable(each)]
    for file in files:
        check_format(file)
    check_outputs(sales, reading, *files)
    identity, cutoff = _identity(run, reading, models, sources, outputs), getattr(run, "cutoff", None)
    with (
        limit_threads(run.threads),
        connected(run.cluster, client) as workers,
        job_in(run.work_dir, files[0] if files else None, identity, workers) as job,
    ):
        yield Parted(job, panels_of(job, sales, run.partition_by, reading, np.datetime64(cutoff) if cutoff else None))


def check_partitioning(run: Partitioning) -> None:
    if not run.partition_by:
        raise InputError("a cluster works on partitions.", "Name their columns with --partition-by, such as country.")
    for option in ("save", "load"):
        if getattr(run, option, None):
            raise InputError(f"--{option} takes one fit, and not one a partition.", "A workspace keeps those.")


def _worked(
    opener: Callable[[Folder, Partition], Opened],
    work: Callable[[Folder, Partition, Panel], D],
    kind: type[D],
    folder: Folder,
    partition: Partition,
) -> D:
    try:
        with about(partition):
            panel, usage = opener(folder, partition)
            return replace(work(folder, partition, panel), usage=usage)
    except NothingLeft as reason:
        return kind(skipped=str(reason))


def _identity(
    run: Any, reading: ReadOptions, models: Sequence[Any], sources: list[Any], outputs: Sequence[Any]
) -> str | None:
    """The same for the same job on the same files. None if that cannot be told, as of a data frame or a user's code."""
    files = [expanded(source) for source in sources]
    if any(not isinstance(each, Place) or is_stream(each) for some in files for each in some):
        return None
    if not all(registered_name(type(model)) for model in models):
        return None
    facts = [
        VERSION,
        type(run).__name__,
        {name: value for name, value in run if name not in WHERE},
        {name: value for name, value in reading if name not in BESIDE},
        [*map(repr, models)],
        [[(each.resolve(), version_of(each)) for each in some] for some in files],
        [each is None for each in outputs],
    ]
    return sha256(json.dumps(facts, default=str).encode()).hexdigest()[:16]

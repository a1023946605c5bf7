"""The input, sorted into partitions a chunk of rows at a time. No row is interpreted yet."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from storecast.cluster.job import Folder, Job
from storecast.core.arrays import Ints
from storecast.core.errors import InputError, NoRows, NothingLeft
from storecast.core.limits import MOST_PARTITIONS
from storecast.core.memory import check_memory
from storecast.core.notes import Note
from storecast.core.places import Place
from storecast.tables.files import Opener, sources_of
from storecast.tables.log import Log
from storecast.tables.options import ReadOptions
from storecast.tables.rows import fill_down, meeting
from storecast.tables.series import find_series
from storecast.tables.sources import is_stream
from storecast.tables.stacking import stacked, with_file_column
from storecast.tables.table import BEYOND, Origin, Table, coded, looks_of

CHUNK_CELLS = 24_000_000  # rows x columns that are in memory at once
ROW_GROUP = 2**15
ROW = "\0row"  # a column for each row's position in its chunk
Key: TypeAlias = tuple[str, ...]


@dataclass(frozen=True)
class Chunk:
    """Some rows of one source, in a file of the job's, with those of each partition together."""

    file: str
    source: int
    start: int  # in the source
    origin: Origin
    usual_decimal: str | None
    escaped: bool
    columns: str  # and their types


class Piece(NamedTuple):
    chunk: Chunk
    first: int
    rows: int


@dataclass(frozen=True, eq=False)
class Index:
    chunk: Chunk
    keys: tuple[Key, ...]
    counts: Ints
    unknown: tuple[str, ...]  # the conditions of --where that no row meets


@dataclass(frozen=True, eq=False)
class Split:
    """What one task made of a source."""

    indexes: tuple[Index, ...]
    rest: tuple[int, ...]  # where the chunks start that it left to other tasks
    notes: tuple[Note, ...]
    encoding: str | None


@dataclass(frozen=True)
class Splitter:
    name: str  # of its files
    by: tuple[str, ...]
    options: ReadOptions
    is_wanted: Callable[[Table], int]
    optional: bool = False  # whether a source may lack the columns, and then has the key ()


@dataclass(frozen=True, eq=False)
class Stretch:
    source: Any
    number: int
    start: int = 0

    def __str__(self) -> str:
        return f"{self.source}, from row {self.start:,}"


@dataclass(frozen=True, eq=False)
class Shuffled:
    pieces: dict[Key, list[Piece]]  # each in the order of the input
    kinds: tuple[Piece, ...]  # an empty one for each set of columns, if there are several sources
    notes: tuple[Note, ...]
    encoding: str | None


def shuffle(job: Job, source: Any, splitter: Splitter) -> Shuffled:
    sources = sources_of(source)
    shared = [isinstance(each, Place) and not is_stream(each) for each in sources]
    tasks = [
        Stretch(each.absolute() if shared[n] and isinstance(each, Path) else each, n) for n, each in enumerate(sources)
    ]
    work, files = partial(_split, splitter), [task for task in tasks if shared[task.number]]
    firsts = job.each(splitter.name, work, files, "Splitting")
    rest = [replace(task, start=start) for task, first in zip(files, firsts, strict=True) for start in first.rest]
    splits = firsts + job.each(f"{splitter.name}-rest", work, rest, "Splitting")
    splits += [work(job.folder, task) for task in tasks if not shared[task.number]]  # which only this process has
    indexes = sorted(
        (each for split in splits for each in split.indexes), key=lambda i: (i.chunk.source, i.chunk.start)
    )
    pieces: dict[Key, list[Piece]] = {}
    for index in indexes:
        for key, stop, count in zip(index.keys, index.counts.cumsum().tolist(), index.counts.tolist(), strict=True):
            pieces.setdefault(key, []).append(Piece(index.chunk, stop - count, count))
        _check_count(len(pieces), splitter.by)
    if (unknown := set.intersection(*({*index.unknown} for index in indexes))) or not pieces:
        raise NothingLeft(
            f"no row has {min(unknown, default=' and '.join(splitter.options.where or ()))}.", "Check --where."
        )
    kinds = {index.chunk.columns: Piece(index.chunk, 0, 0) for index in reversed(indexes)}
    return Shuffled(
        dict(sorted(pieces.items())),
        tuple(sorted(kinds.values(), key=lambda each: each.chunk.source)) if len(sources) > 1 else (),
        tuple(dict.fromkeys(note for split in splits for note in split.notes)),
        next(filter(None, (split.encoding for split in splits)), None),
    )


def gathered(folder: Folder, pieces: Iterable[Piece], kinds: Sequence[Piece], name: str) -> Table:
    """As if these were the only rows of the input, though each still knows its place there."""
    pieces = sorted({*pieces}, key=lambda piece: (piece.chunk.source, piece.chunk.start, piece.first))
    scans = {piece: folder.scan(piece.chunk.file).slice(piece.first, piece.rows) for piece in (*pieces, *kinds)}
    rows = sum(piece.rows for piece in pieces)
    check_memory(name, rows, rows * len(scans[pieces[0]].collect_schema()))
    frames = dict(zip(scans, pl.collect_all(scans.values()), strict=True))
    held = {piece.chunk.columns for piece in pieces}
    by_source = groupby(pieces, lambda piece: piece.chunk.source)
    groups = [[kind] for kind in kinds if kind.chunk.columns not in held] + [list(some) for _, some in by_source]
    tables = [_table({piece: frames[piece] for piece in some}) for some in groups]
    return stacked(tables) if kinds else tables[0]


def _table(frames: dict[Piece, pl.DataFrame]) -> Table:
    """Of one source."""
    chunk, types = next(iter(frames)).chunk, defaultdict[str, pl.Categorical](coded)

    def recoded(column: pl.Series) -> pl.Series:
        """Each chunk has codes of its own. A cast would look every row's text up."""
        if not isinstance(column.dtype, pl.Categorical):
            return column
        texts = column.dtype.categories.to_series().cast(types[column.name])
        return texts.gather(column.to_physical()).alias(column.name)

    frame = pl.concat([pl.DataFrame([*map(recoded, each)]) for each in frames.values()], how="diagonal", rechunk=True)
    rows = np.concatenate([each[ROW].to_numpy() + np.int64(piece.chunk.start) for piece, each in frames.items()])
    frame = frame.drop(ROW).with_columns(*[pl.col(BEYOND).fill_null(False)] * (BEYOND in frame))
    table = Table(frame, (chunk.origin,), chunk.usual_decimal, chunk.escaped, rows)
    return table if (rows[1:] > rows[:-1]).all() else table.gather(np.argsort(rows))


def _split(splitter: Splitter, folder: Folder, task: Stretch) -> Split:
    log, rest = Log(splitter.options), range(0)
    with ExitStack() as scratch:
        scan = Opener(log, splitter.is_wanted, scratch).scan(task.source)
        size = max(CHUNK_CELLS // len(scan.form.names or [0]), 1)
        if scan.sliced:
            tables: Iterable[Table] = [replace(scan, lazy=scan.lazy.slice(task.start, size)).table()]
            rest = rest if task.start else range(size, scan.rows, size)
        else:
            tables = scan.tables(size)
        if not (indexes := tuple(_sorted(splitter, folder, task, tables, log))):
            raise NoRows(scan.form.name)
    return Split(indexes, tuple(rest), tuple(log.notes), log.guesses.get("encoding"))


def _sorted(splitter: Splitter, folder: Folder, task: Stretch, tables: Iterable[Table], log: Log) -> Iterator[Index]:
    start = task.start
    for loaded in filter(len, tables):
        table = loaded if splitter.optional else fill_down(loaded, log)
        named = table if all(map(table.find, splitter.by)) and not splitter.options.where else with_file_column(table)
        kept, unknown = meeting(named, splitter.options.where or ())
        by = splitter.by if all(map(named.find, splitter.by)) or not splitter.optional else ()
        labels, part_of = find_series(named, by)
        _check_count(len(labels), by)
        part_of = part_of.astype(np.min_scalar_type(len(labels)))  # since narrow numbers sort in linear time
        part_of[~kept] = len(labels)
        counts = np.bincount(part_of, minlength=len(labels))[: len(labels)]
        rows = np.argsort(part_of, kind="stable")[: counts.sum()]
        places = (rows if table.loaded_rows is None else table.loaded_rows[rows]).astype(np.uint32)
        frame = table.frame[rows].with_columns(pl.Series(ROW, places))
        file = folder.write(
            f"{splitter.name}-{task.number}-{start}", [frame], statistics=False, row_group_size=ROW_GROUP
        )
        columns = str([(name, dtype.base_type()) for name, dtype in table.frame.schema.items() if name != BEYOND])
        looks = [looks_of(pl.Series(label.texts(), dtype=pl.String)) for label in labels.keys]
        yield Index(
            Chunk(file, task.number, start, table.origins[0], table.usual_decimal, table.escaped, columns),
            tuple(tuple(texts[number] for texts in looks) for number in np.flatnonzero(counts)),
            counts[counts > 0],
            tuple(f"{name}={value}" for name, value in unknown),
        )
        start += len(loaded)


def _check_count(count: int, by: Sequence[str]) -> None:
    if count > MOST_PARTITIONS:
        raise InputError(
            f"{','.join(by)} makes over {MOST_PARTITIONS:,} partitions, which is the limit.",
            "Partition by something wider, such as a country or a region.",
        )

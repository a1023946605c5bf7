"""One reading of the columns, and one calendar, for all partitions."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np
import polars as pl

from storecast.cluster.job import Folder, Job
from storecast.cluster.partition import Partition, about
from storecast.cluster.splitting import Piece, Shuffled, gathered
from storecast.core.arrays import Floats, last_true
from storecast.core.calendar import Calendar
from storecast.core.errors import InputError, NothingLeft
from storecast.core.labels import Label, Labels
from storecast.core.notes import Note, merged
from storecast.core.panel import Panel
from storecast.tables.absence import Gaps, absent_cells
from storecast.tables.grid import Grid, grid_of
from storecast.tables.log import Log
from storecast.tables.options import ReadOptions
from storecast.tables.reading import calendar_of, tell_moved
from storecast.tables.sales import read_rows
from storecast.tables.settling import history_length
from storecast.tables.spacing import positions_on
from storecast.tables.totals import outline_of, without_totals

SAMPLE_ROWS, SAMPLED = 2_000_000, 7  # beside the largest partition: the most rows, and of how many others
SPELLING = {"date_format", "time_zone", "decimal", "country"}
TOLD_ONCE = {"unused", "filled_down"}


@dataclass(frozen=True, eq=False)
class Form:
    """How the columns are read."""

    like: Panel  # with no series
    parts: tuple[str, ...]
    transactions: bool
    decimals: dict[str, str]
    guesses: dict[str, str]
    notes: tuple[Note, ...]


@dataclass(frozen=True, eq=False)
class Outline:
    """What the other partitions need to know of one."""

    sums: Grid  # of its series, with any that are named like totals apart
    gaps: Gaps


@dataclass(frozen=True, eq=False)
class Read:
    series: int
    notes: tuple[Note, ...]


@dataclass(frozen=True, eq=False)
class Common:
    calendar: Calendar
    periods: int  # of history
    absent: str | None
    totals: tuple[tuple[str, ...], ...]  # the series that are only the sum of others
    notes: tuple[Note, ...]


@dataclass(frozen=True, eq=False)
class Survey:
    form: Form
    common: Common
    partitions: list[Partition]  # those with sales, the largest first
    series: int
    notes: tuple[Note, ...]


def survey(job: Job, shuffled: Shuffled, by: tuple[str, ...], options: ReadOptions) -> Survey:
    """It leaves each partition's grid in the job's folder, so all bad input shows before any fit."""
    every = [Partition(n, by, key, tuple(pieces)) for n, (key, pieces) in enumerate(shuffled.pieces.items())]
    every.sort(key=lambda partition: -partition.rows)
    form = job.once("form", partial(_form, by, options, shuffled.kinds), _sample(every))
    reads = job.each("read", partial(_read, form, options, shuffled.kinds), every, "Reading")
    partitions = [replace(each, pieces=()) for each, read in zip(every, reads, strict=True) if read.series]
    common = job.once("common", partial(_common, form, options), tuple(partitions))
    log = Log(options, dict(form.guesses))
    for option, guess in (("encoding", shuffled.encoding), ("absent", common.absent)):
        if guess:
            log.guess(option, guess)
    series = sum(read.series for read in reads)
    own = merged([(str(each), read.notes) for each, read in zip(every, reads, strict=True)], series)
    notes = *log.told(), *shuffled.notes, *form.notes, *own, *common.notes
    return Survey(form, common, partitions, series, notes)


def _sample(partitions: list[Partition]) -> Partition:
    """All of a small input. Otherwise the largest partition, and the start of some others, to show what varies."""
    largest, *others = partitions
    if sum(each.rows for each in others) <= SAMPLE_ROWS:
        return replace(largest, pieces=tuple(piece for each in partitions for piece in each.pieces))
    pieces = [*largest.pieces]
    for other in others[:: -(-len(others) // SAMPLED)]:
        room = SAMPLE_ROWS // SAMPLED
        for piece in other.pieces:
            pieces += [piece._replace(rows=min(piece.rows, room))] * (room > 0)
            room -= piece.rows
    return replace(largest, pieces=tuple(pieces))


def _form(
    by: tuple[str, ...], options: ReadOptions, kinds: tuple[Piece, ...], folder: Folder, sample: Partition
) -> Form:
    log = Log(options.model_copy(update={"where": None}))
    rows = read_rows(gathered(folder, sample.pieces, kinds, f"the partition {sample}"), log, None)
    grid = grid_of(rows, calendar := calendar_of(rows, log, None), log, None)[0]
    log.guess("step", calendar.step)
    one, named = grid.reported.take(slice(0, 1)), [label.name for label in grid.reported.labels.columns]
    more = [name for name in map(rows.table.find, by) if name and name not in named]

    def bare(names: list[str]) -> tuple[Label, ...]:
        return tuple(Label.of(name, [""]) for name in names)

    labels = Labels(1, bare(named[: len(one.labels.keys)]), bare(named[len(one.labels.keys) :] + more))
    like = replace(one, labels=labels, source=replace(one.source, open_ended=False))
    notes = tuple(note for note in log.notes if note.kind in TOLD_ONCE)
    return Form(like, grid.parts, grid.lines is not None, log.decimals, log.guesses, notes)


def _read(form: Form, options: ReadOptions, kinds: tuple[Piece, ...], folder: Folder, partition: Partition) -> Read:
    given = {name: value for name, value in options.given().items() if name in SPELLING}
    log = Log(ReadOptions(rows="transactions" if form.transactions else "totals", **given), decimals={**form.decimals})
    with about(partition):
        try:
            rows = read_rows(gathered(folder, partition.pieces, kinds, "it"), log, form.like)
        except NothingLeft:  # but footers and repeated headers
            return Read(0, tuple(log.notes))
        calendar = form.like.calendar.starting_at(int(positions_on(form.like.calendar, rows.dates.moments).min()))
        if not form.transactions:
            tell_moved(calendar, rows.dates.moments, log)
        grid = replace(grid_of(rows, calendar, log, form.like)[0], parts=form.parts)
    panel = replace(
        grid.reported, closed=np.zeros(0, bool), source=replace(form.like.source, where=options.where or ())
    )
    folder.save(f"grid-{partition.number}", replace(grid, reported=panel))
    sums = outline_of(grid.reported)
    sold = int(last_true(~np.isnan(sums.sales)).max()) + 1
    gaps = Gaps.of(panel.sales[:, :sold], absent_cells(grid.present[:, :sold]), calendar)
    hours = None if grid.last_hours is None else grid.last_hours.max(axis=0, keepdims=True)
    folder.save(f"outline-{partition.number}", Outline(Grid(sums, sums.closed, None, hours, ()), gaps))
    keys = panel.labels.grouped([key.name for key in panel.labels.keys if key.name not in form.parts])[0]
    columns = {f"key {place}": key.texts() for place, key in enumerate(keys.keys)}
    folder.write(f"series-{partition.number}", [pl.DataFrame(columns | {"partition": [partition.number] * len(keys)})])
    return Read(len(keys), tuple(note for note in log.notes if note.kind not in TOLD_ONCE))


def _common(form: Form, options: ReadOptions, folder: Folder, partitions: tuple[Partition, ...]) -> Common:
    _check_apart(folder, form, partitions)
    outlines = [folder.load(f"outline-{each.number}", Outline) for each in partitions]
    calendar = min((each.sums.reported.calendar for each in outlines), key=lambda each: each.origin)
    length = (
        max(
            int(calendar.positions(p.calendar.dates(p.periods - 1, p.periods))[0])
            for p in (o.sums.reported for o in outlines)
        )
        + 1
    )
    grids = [each.sums.spanning(calendar, length) for each in outlines]
    sums: Floats = np.concatenate([grid.reported.sales for grid in grids])
    identities = [identity for grid in grids for identity in grid.reported.labels.identities()]
    keys = tuple(Label.of(key.name, [each[at] for each in identities]) for at, key in enumerate(form.like.labels.keys))
    whole = Panel(calendar, Labels(len(sums), keys), sums, np.zeros(sums.shape, bool), source=form.like.source)
    hours = [grid.last_hours for grid in grids if grid.last_hours is not None]
    log = Log(options)
    periods = history_length(
        Grid(whole, whole.closed, None, np.max(hours, axis=0) if hours else None, ()), "the input", log
    )
    totals = {*identities} - {*without_totals(whole.until(periods), log).labels.identities()}
    gaps = reduce(add, (each.gaps for each in outlines))
    absent = options.absent or (
        "zero" if form.transactions else gaps.meaning(periods) if gaps.by_slot[0].any() else None
    )
    return Common(calendar, periods, absent, tuple(sorted(totals)), tuple(log.notes))


def _check_apart(folder: Folder, form: Form, partitions: tuple[Partition, ...]) -> None:
    """A series in two partitions would be forecast twice, each time from a part of its sales."""
    by, keys = partitions[0].by, [key.name for key in form.like.labels.keys if key.name not in form.parts]
    if len(partitions) == 1 or {name.casefold() for name in by} <= {name.casefold() for name in keys}:
        return
    identity = pl.struct(pl.exclude("partition"), pl.lit(0)).hash()
    scans = [folder.scan(f"series-{each.number}") for each in partitions]
    hashes = np.concatenate([scan.with_columns(identity.alias("hash")).collect()["hash"].to_numpy() for scan in scans])
    hashes.sort()
    for repeated in hashes[1:][hashes[1:] == hashes[:-1]][:1]:
        (*values, first), (*others, second), *_ = pl.concat(scans).filter(identity == repeated).collect().rows()
        if values == others:
            series = " / ".join(map(" ".join, zip(keys, values, strict=True))) or "the one series"
            one, other = (each for each in partitions if each.number in (first, second))
            raise InputError(
                f"{series} has rows in two partitions, {one} and {other}.",
                f"If those are two series, give --keys {','.join(dict.fromkeys([*by, *keys]))}. "
                "Otherwise partition by a column that is the same in all rows of a series.",
            )

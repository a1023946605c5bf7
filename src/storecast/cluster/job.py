"""A job's working folder. Each task leaves its result there, so that a second try does only the rest."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from secrets import token_hex
from tempfile import mkdtemp
from typing import Any, TypeVar, cast, get_type_hints

import polars as pl

from storecast.cluster.workers import run_tasks
from storecast.core.atomic import replacing
from storecast.core.errors import InputError
from storecast.core.places import Place, make_folder, place, reaching, reason_of, remove_folder
from storecast.core.version import VERSION
from storecast.models.loading import build, read_archive
from storecast.models.saving import write_archive
from storecast.tables.writing import write_parquet

T = TypeVar("T")
MARK = "job"


@dataclass(frozen=True)
class Folder:
    """What the tasks share. Every file appears whole or not at all."""

    place: Place
    version: str = VERSION

    def save(self, name: str, value: Any) -> None:
        write_archive(self.place / f"{name}.npz", {"value": value})

    def load(self, name: str, kind: type[T], model: Any = None) -> T:
        return cast(T, build(kind, read_archive(self.place / f"{name}.npz")["value"], model))

    def has(self, name: str) -> bool:
        return (self.place / f"{name}.npz").is_file()

    def write(self, name: str, blocks: Iterable[pl.DataFrame], **settings: Any) -> str:
        with replacing(self.file(name)) as scratch:
            write_parquet(blocks, scratch, **{"compression": "snappy"} | settings)
        return name

    def scan(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(str(self.file(name)), glob=False, **reaching(self.place))

    def file(self, name: str) -> Place:
        return self.place / f"{name}.parquet"


@dataclass(frozen=True)
class Job:
    folder: Folder
    client: Any

    def each(self, stage: str, work: Callable[..., T], tasks: Sequence[Any], doing: str, kind: Any = None) -> list[T]:
        """`work(folder, task)` for each. What it returns is small, and of this `kind`, or the type that it declares."""
        kind = kind or get_type_hints(getattr(work, "func", work))["return"]
        steps = [_Step(f"{stage}-{number}", task) for number, task in enumerate(tasks)]
        return run_tasks(self.client, partial(_do, self.folder, work, kind), steps, doing)

    def once(self, stage: str, work: Callable[..., T], task: Any) -> T:
        return self.each(stage, work, [task], stage)[0]


@contextmanager
def job_in(work_dir: Place | None, out: Place | None, identity: str | None, client: Any) -> Iterator[Job]:
    """Without an `identity`, or a place that the user chose, nothing is kept for another try."""
    name = f"storecast-{identity or token_hex(8)}"
    if work_dir:
        root = folder = place(work_dir).resolve() / f".{name}"
    else:
        root = out.resolve().parent / f".{out.name}.parts" if out else Path(mkdtemp(prefix="storecast-"))
        folder = root / name
    shared, kept = Folder(folder), bool(identity and (work_dir or out))
    try:
        make_folder(folder)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}.", "Choose another --work-dir.") from None
    if shared.has(MARK):
        logging.getLogger("storecast").warning("going on from an earlier try, whose work is in %s", root)
    try:
        shared.save(MARK, VERSION)
        yield Job(shared, client)
        kept = False
    except InputError:
        kept = False
        raise
    except (OSError, pl.exceptions.ComputeError) as error:
        raise OSError(reason_of(error)) from None
    finally:
        if kept:
            logging.getLogger("storecast").warning("the same command goes on from the work in %s", root)
        else:
            with suppress(OSError, InputError):
                remove_folder(root)


@dataclass(frozen=True)
class _Step:
    name: str
    task: Any

    def __str__(self) -> str:
        return str(self.task)[:200]


def _do(folder: Folder, work: Any, kind: Any, step: _Step) -> Any:
    if folder.version != VERSION:
        raise InputError(f"a worker has storecast {VERSION}, and not {folder.version}.", "Install one everywhere.")
    if folder.has(done := f"done-{step.name}"):
        return folder.load(done, kind)
    if not folder.has(MARK):
        raise InputError(
            f"a worker does not see {folder.place}.", "Give --work-dir a shared folder or an S3 URL, as for all files."
        )
    try:
        folder.save(done, result := work(folder, step.task))
    except (OSError, pl.exceptions.ComputeError) as error:  # before Dask logs it, with whatever a server has echoed
        raise OSError(reason_of(error)) from None
    return result

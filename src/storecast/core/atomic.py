"""Writing a file whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from shutil import copymode
from tempfile import TemporaryDirectory

from storecast.core.errors import InputError
from storecast.core.places import DELTA, DELTA_LOG, Place, Remote, place


def check_destination(name: str | Place, inputs: Iterable[Place] = ()) -> None:
    """Refuse, before any long work, a path that cannot be written or must not be."""
    if isinstance(path := place(name), Remote):
        (path / DELTA_LOG).exists()  # which needs the bucket and the credentials
    elif not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}.", "Create it, or choose another.")
    elif path.is_dir() and path.suffix.lower() != DELTA:
        raise InputError(f"cannot write {path}: it is a folder.", "Give the name of a file.")
    elif path.is_file() and path.suffix.lower() == DELTA:
        raise InputError(f"cannot write {path}: it is a file, and a Delta table is a folder.", "Choose another name.")
    elif not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: the folder is read-only.", "Choose another.")
    if any(_same(path, source) for source in inputs):
        raise InputError(f"{path} is an input, and would be overwritten.", "Write to another file.")


def _same(one: Place, other: Place) -> bool:
    if isinstance(one, Path) and isinstance(other, Path):
        return one.exists() and other.exists() and one.samefile(other)
    return one == other


def flush(path: Path) -> None:
    """A file, or the list of a folder's files, to the disk itself."""
    if path.is_file() or os.name == "posix":  # Windows cannot open a folder, and flushes only what it may write
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(name: str | Place) -> Iterator[Path]:
    """A scratch file that takes the place of this one if all goes well."""
    if isinstance(path := place(name), Remote):
        with TemporaryDirectory() as folder:
            yield (scratch := Path(folder) / "part")
            path.upload(scratch)
        return
    check_destination(path)
    path = path.resolve()
    scratch = path.with_name(f".{token_hex(6)}.part")
    try:
        scratch.touch()
        if path.exists():
            copymode(path, scratch)
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)

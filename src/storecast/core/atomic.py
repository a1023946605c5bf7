"""Writing a file whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from shutil import copymode

from storecast.core.errors import InputError


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any long work, a path that cannot be written or must not be."""
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}.", "Create it, or choose another.")
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder.", "Give the name of a file.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: the folder is read-only.", "Choose another.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input, and would be overwritten.", "Write to another file.")


def flush(path: Path) -> None:
    """A file, or the list of a folder's files, to the disk itself."""
    if path.is_file() or os.name == "posix":  # Windows cannot open a folder, and flushes only what it may write
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` if all goes well."""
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

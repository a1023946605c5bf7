"""What a user names as input: files, folders, globs, S3 URLs, standard input and data frames."""

import glob
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from storecast.core.errors import InputError
from storecast.core.places import DELTA_LOG, Place, Remote, place

SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".ndjson"}


@dataclass(frozen=True, repr=False)
class Content:
    """A file that is in memory."""

    name: str
    data: bytes


def expanded(source: Any) -> list[Any]:
    """Each file or data frame once. A Delta table counts as one file."""
    if isinstance(source, list | tuple):
        every = [one for each in source for one in expanded(each)]
        return list({one.resolve() if isinstance(one, Place) else id(one): one for one in every}.values())
    if not isinstance(source, str | Place):
        return [] if source is None else [source]
    where = place(source)
    if is_stream(where) or where.is_file() or is_delta(where):
        return [where]
    folder, found = _remote_files(where) if isinstance(where, Remote) else _local_files(where)
    files = [each for each in found if not each.name.startswith((".", "~$", "_"))]
    if not (files := sorted(each for each in files if each.suffix.lower() in SUFFIXES or not folder)):
        problem = f"the folder {where} holds no tables." if folder else f"there is no file {where}."
        raise InputError(problem, "Check its name and folder.")
    return files


def paths_in(*sources: Any) -> list[Place]:
    return [each for source in sources for each in expanded(source) if isinstance(each, Place)]


def name_of(source: Any) -> str:
    return ", ".join(each.name if isinstance(each, Place | Content) else "the data frame" for each in expanded(source))


def is_stream(where: Place) -> bool:
    return isinstance(where, Path) and (
        str(where) == "-" or (where.exists() and not (where.is_file() or where.is_dir()))
    )


def is_delta(where: Place) -> bool:
    return (where / DELTA_LOG).exists()


def _local_files(path: Path) -> tuple[bool, list[Any]]:
    if not path.is_dir():
        return False, [each for each in map(Path, glob.glob(str(path), recursive=True)) if each.is_file()]  # noqa: PTH207
    return True, [each for each in path.rglob("*") if each.is_file() and not _hidden(each.relative_to(path).parts)]


def _remote_files(where: Remote) -> tuple[bool, list[Any]]:
    if not (wild := re.search(r"[*?\[]", where.key)):
        found = where.below()
        return bool(found), [each for each in found if not _hidden(each.key[len(where.key) :].split("/"))]
    depth, found = where.key.count("/"), Remote(where.bucket, where.key[: wild.start()].rpartition("/")[0]).below()
    alike = (each for each in found if "**" in where.key or each.key.count("/") == depth)
    return False, [each for each in alike if fnmatchcase(each.key, where.key.replace("**/", "*"))]


def _hidden(parts: Any) -> bool:
    """Such as the working folder of a job, or of Spark."""
    return any(part.startswith((".", "_")) for part in parts)

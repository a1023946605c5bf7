"""Files, folders, globs, standard input and data frames, loaded as one table."""

import glob
import gzip
import io
import sys
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from storecast.core.errors import InputError, NoRows
from storecast.core.limits import MOST_BYTES, MOST_ROWS, check_unpacked, most_unpacked
from storecast.tables.delimited import HEAD_BYTES, read_delimited
from storecast.tables.frames import read_frame
from storecast.tables.log import Log
from storecast.tables.table import Table, coded, plain_name

SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".ndjson"}
FILE = "file"  # a column of the files' names, for when each holds one store
ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]  # in order of preference
NOT_TABLES = {b"%PDF": "a PDF", b"\x89PNG": "a picture", b"\xff\xd8\xff": "a picture", b"<": "a web page or XML"}


@dataclass(frozen=True, repr=False)
class Content:
    """A file that is in memory."""

    name: str
    data: bytes


def load(source: Any, log: Log, is_wanted: Callable[[Table], int] = bool) -> Table:
    """`is_wanted` tells the sheet that is meant from the others of a workbook, by ranking it highest."""
    tables = []
    for each in _expanded(source):
        table = _file(each, log, is_wanted) if isinstance(each, Path | Content) else read_frame(each)
        if not len(table):
            raise NoRows(table.name)
        tables.append(table)
    if not tables:
        raise InputError("no sales are given.", "Name a file, or try `storecast demo`.")
    return tables[0] if len(tables) == 1 else _stacked(tables)


def paths_in(*sources: Any) -> list[Path]:
    return [each for source in sources for each in _expanded(source) if isinstance(each, Path)]


def stem_of(name: str) -> str:
    return name.split(".")[0]


def name_of(source: Any) -> str:
    return ", ".join(each.name if isinstance(each, Path | Content) else "the data frame" for each in _expanded(source))


def _expanded(source: Any) -> list[Any]:
    if isinstance(source, list | tuple):
        every = [one for each in source for one in _expanded(each)]
        return list({one.resolve() if isinstance(one, Path) else id(one): one for one in every}.values())
    if not isinstance(source, str | Path):
        return [] if source is None else [source]
    path = Path(source).expanduser()
    if str(source) == "-" or (path.exists() and not path.is_dir()):
        return [path]
    found = path.rglob("*") if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    files = [each for each in found if each.is_file() and not each.name.startswith((".", "~$", "_"))]
    if not (files := sorted(each for each in files if each.suffix.lower() in SUFFIXES or not path.is_dir())):
        problem = f"the folder {source} holds no tables." if path.is_dir() else f"there is no file {source}."
        raise InputError(problem, "Check its name and folder.")
    return files


def _file(path: Path | Content, log: Log, is_wanted: Callable[[Table], int]) -> Table:
    name = "the standard input" if str(path) == "-" else path.name
    try:
        if isinstance(path, Content):
            return _content(path.data, name, log, is_wanted)
        if path.is_file():
            return _content(path, name, log, is_wanted)
        with open(sys.stdin.fileno() if str(path) == "-" else path, "rb", closefd=str(path) != "-") as stream:
            return _content(_bounded(stream, MOST_BYTES, name), name, log, is_wanted)
    except PermissionError:
        raise InputError(f"{name} may not be read.", "Check its permissions, and close it in Excel.") from None
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{name} is not in the encoding that it seemed: {error}.", "Name it with --encoding."
        ) from None
    except (pl.exceptions.PolarsError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"{name} cannot be read ({reason}).", 'Export it again, or look for a stray ".') from None


def _content(source: Path | bytes, name: str, log: Log, is_wanted: Callable[[Table], int]) -> Table:
    """A file is known by what it holds, whatever its name."""
    if _bytes(source, 2) == b"\x1f\x8b":
        with gzip.open(_opened(source)) as stream:
            source = _bounded(stream, most_unpacked(_size(source)), name)
    start = _bytes(source, 8)
    if start.startswith(b"PAR1"):
        scan = pl.scan_parquet(source, glob=False)
        if (rows := scan.select(pl.len()).collect().item()) > MOST_ROWS:
            raise InputError(f"{name} has {rows:,} rows, and the limit is {MOST_ROWS:,}.", "Split it.")
        texts = [column for column, dtype in scan.collect_schema().items() if dtype == pl.String]
        return read_frame(scan.cast({column: coded() for column in texts}), name, 1)
    check_unpacked(name, _size(source), MOST_BYTES)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from storecast.tables.sheets import read_workbook

        if start.startswith(b"PK"):
            with zipfile.ZipFile(_opened(source)) as archive:
                check_unpacked(name, sum(each.file_size for each in archive.infolist()), most_unpacked(_size(source)))
        return read_workbook(_bytes(source), name, log, is_wanted)
    for signature, what in NOT_TABLES.items():
        if start.startswith(signature):
            raise InputError(f"{name} is {what}, not a table.", "Export the sales as CSV or xlsx.")
    return _text(_as_utf8(source, name, log), name)


def _text(source: Path | bytes, name: str) -> Table:
    head = _bytes(source, HEAD_BYTES)
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        raise InputError(f"{name} is empty.", "Check that the export finished.")
    if start.startswith(b"{") or start[1:].lstrip().startswith(b"{"):
        data = _bytes(source).removeprefix(b"\xef\xbb\xbf")
        reader = pl.read_ndjson if start.startswith(b"{") else pl.read_json
        return read_frame(reader(io.BytesIO(data), infer_schema_length=None), name, 1)
    return read_delimited(source, head, name)


def _as_utf8(source: Path | bytes, name: str, log: Log) -> Path | bytes:
    encoding = log.options.encoding
    if encoding is None:
        from charset_normalizer import from_bytes

        matches = from_bytes(_telling_part(source), cp_isolation=ENCODINGS, threshold=0.5)
        if not (possible := {name for match in matches for name in match.could_be_from_charset}):
            raise InputError(f"{name} is not text, or is in an unusual encoding.", "Name that with --encoding.")
        if (encoding := min(possible, key=ENCODINGS.index)) == "utf_8":
            return source
        log.guess("encoding", encoding)
    return _bytes(source).decode(encoding).encode()


def _telling_part(source: Path | bytes) -> bytes:
    """Decoding a large file costs as much as parsing it, and only what is not ASCII tells anything."""
    if _size(source) <= HEAD_BYTES:
        return _bytes(source)
    data = np.memmap(source, mode="r") if isinstance(source, Path) else np.frombuffer(source, np.uint8)
    start = next((at for at in range(0, len(data), 2**20) if data[at : at + 2**20].max() > 127), 0)
    stop = start + 2**20
    while stop < min(len(data), start + 2**21) and data[stop] > 127:  # not within a character
        stop += 2
    return data[start:stop].tobytes()


def _bounded(stream: IO[bytes] | gzip.GzipFile, most: int, name: str) -> bytes:
    held = io.BytesIO()
    while block := stream.read(2**24):
        held.write(block)
        check_unpacked(name, held.tell(), most)
    return held.getvalue()


def _opened(source: Path | bytes) -> Any:
    return source if isinstance(source, Path) else io.BytesIO(source)


def _bytes(source: Path | bytes, count: int | None = None) -> bytes:
    if isinstance(source, bytes):
        return source[:count]
    with source.open("rb") as file:
        return file.read(count)


def _size(source: Path | bytes) -> int:
    return len(source) if isinstance(source, bytes) else source.stat().st_size


def _stacked(tables: list[Table]) -> Table:
    """One table under another. They may differ in the case, the order and the types of their columns."""
    first, types = tables[0], {plain_name(name): set[Any]() for table in tables for name in table.names}
    spelling = {plain_name(name): name for table in reversed(tables) for name in table.names}
    for table in tables:
        if 2 * len(shared := [name for name in table.names if first.find(name)]) <= min(
            len(table.names), len(first.names)
        ):
            raise InputError(
                f"{table.name} has other columns than {first.name}: they share {', '.join(shared) or 'none'}.",
                "Name only files of sales, or give their columns the same names.",
            )
        for name, dtype in table.frame.schema.items():
            types[plain_name(name)].add("number" if dtype.is_numeric() else dtype)
    frames = [
        table.frame.select(
            *(
                (column if len(types[plain_name(column.name)]) == 1 else column.cast(pl.String)).alias(
                    spelling[plain_name(column.name)]
                )
                for column in table.frame
            ),
            *(() if FILE in types else [pl.lit(stem_of(table.name)).alias(FILE)]),
        )
        for table in tables
    ]
    starts = accumulate(map(len, tables), initial=0)
    origins = tuple(
        replace(table.origins[0], start=start, lacks=tuple(name for name in spelling.values() if not table.find(name)))
        for table, start in zip(tables, starts, strict=False)
    )
    decimal = first.usual_decimal if len({table.usual_decimal for table in tables}) == 1 else None
    return Table(pl.concat(frames, how="diagonal_relaxed"), origins, decimal, any(table.escaped for table in tables))

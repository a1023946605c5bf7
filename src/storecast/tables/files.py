"""Files of any format, and data frames, loaded as one table."""

import gzip
import io
import re
import sys
import zipfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from storecast.core.errors import InputError, NoRows
from storecast.core.limits import MOST_BYTES, MOST_TEXT, check_unpacked, most_unpacked
from storecast.core.memory import check_memory
from storecast.core.places import Place, Remote, on_disk, reaching
from storecast.tables.delimited import HEAD_BYTES, scan_delimited
from storecast.tables.delta import scan_delta
from storecast.tables.frames import read_frame, scan_frame
from storecast.tables.log import Log
from storecast.tables.scan import Scan, reading
from storecast.tables.sources import Content, expanded, is_stream
from storecast.tables.stacking import stacked
from storecast.tables.table import Table

ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]  # in order of preference
NOT_TABLES = {b"%PDF": "a PDF", b"\x89PNG": "a picture", b"\xff\xd8\xff": "a picture", b"<": "a web page or XML"}
PARQUET, BLOCK_BYTES = b"PAR1", 2**22
HIVE_PART, HIVE_NULL = re.compile(r"([^/\\=]+)=([^/\\]*)(?=[/\\])"), "__HIVE_DEFAULT_PARTITION__"


def load(source: Any, log: Log, is_wanted: Callable[[Table], int] = bool) -> Table:
    """`is_wanted` tells the sheet that is meant from the others of a workbook, by ranking it highest."""
    if isinstance(source, Table):
        return source
    with ExitStack() as scratch:
        scans = [Opener(log, is_wanted, scratch).scan(each) for each in sources_of(source)]
        name = scans[0].form.name if len(scans) == 1 else "the input"
        check_memory(name, sum(each.rows for each in scans), sum(each.rows * len(each.form.names) for each in scans))
        tables = [scan.table() for scan in scans]
    if empty := [table.name for table in tables if not len(table)]:
        raise NoRows(empty[0])
    return tables[0] if len(tables) == 1 else stacked(tables)


def sources_of(source: Any) -> list[Any]:
    if not (sources := expanded(source)):
        raise InputError("no sales are given.", "Name a file, or try `storecast demo`.")
    return sources


@dataclass(frozen=True)
class Opener:
    log: Log
    is_wanted: Callable[[Table], int]
    scratch: ExitStack  # holds what had to be unpacked, decoded or fetched, which may be larger than memory

    def scan(self, source: Any) -> Scan:
        if not isinstance(source, Place | Content):
            return scan_frame(source) if isinstance(source, pl.LazyFrame) else Scan.of(read_frame(source))
        name = "the standard input" if str(source) == "-" else source.name
        with reading(name):
            if isinstance(source, Content):
                return self._content(source.data, name)
            if is_stream(source):
                piped = str(source) == "-"
                with open(sys.stdin.fileno() if piped else str(source), "rb", closefd=not piped) as stream:
                    return self._content(self._kept(_blocks(stream), MOST_BYTES, name), name)
            if not source.is_file():
                return _typed(scan_delta(source), name)
            if (source.start(4) if isinstance(source, Remote) else _bytes(source, 4)) == PARQUET:
                return _typed(_with_folders(pl.scan_parquet(str(source), glob=False, **reaching(source)), source), name)
            return self._content(self.scratch.enter_context(on_disk(source)), name)

    def _content(self, source: Path | bytes, name: str) -> Scan:
        """A file is known by what it holds, whatever its name."""
        if _bytes(source, 2) == b"\x1f\x8b":
            with gzip.open(_opened(source)) as stream:
                source = self._kept(_blocks(stream), most_unpacked(_size(source), MOST_TEXT), name)
        start = _bytes(source, 8)
        if start.startswith(PARQUET):
            return replace(_typed(pl.scan_parquet(source, glob=False), name), sliced=False)
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from storecast.tables.sheets import read_workbook

            if start.startswith(b"PK"):
                with zipfile.ZipFile(_opened(source)) as archive:
                    unpacked = sum(each.file_size for each in archive.infolist())
                check_unpacked(name, unpacked, most_unpacked(_size(source), MOST_BYTES))
            return Scan.of(read_workbook(_whole(source, name), name, self.log, self.is_wanted))
        for signature, what in NOT_TABLES.items():
            if start.startswith(signature):
                raise InputError(f"{name} is {what}, not a table.", "Export the sales as CSV or xlsx.")
        check_unpacked(name, _size(source), MOST_TEXT)
        return _text(self._as_utf8(source, name), name)

    def _as_utf8(self, source: Path | bytes, name: str) -> Path | bytes:
        encoding = self.log.options.encoding
        if encoding is None:
            from charset_normalizer import from_bytes

            matches = from_bytes(_telling_part(source), cp_isolation=ENCODINGS, threshold=0.5)
            if not (possible := {name for match in matches for name in match.could_be_from_charset}):
                raise InputError(f"{name} is not text, or is in an unusual encoding.", "Name that with --encoding.")
            if (encoding := min(possible, key=ENCODINGS.index)) == "utf_8":
                return source
            self.log.guess("encoding", encoding)
        raw = source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
        with raw, io.TextIOWrapper(raw, encoding, newline="") as text:
            return self._kept(map(str.encode, iter(partial(text.read, BLOCK_BYTES), "")), MOST_TEXT, name)

    def _kept(self, blocks: Iterable[bytes], most: int, name: str) -> Path:
        path = Path(self.scratch.enter_context(TemporaryDirectory())) / "content"
        with path.open("wb") as file:
            for block in blocks:
                file.write(block)
                check_unpacked(name, file.tell(), most)
        return path


def _typed(lazy: pl.LazyFrame, name: str) -> Scan:
    texts = [column for column, dtype in lazy.collect_schema().items() if dtype == pl.String]
    return replace(scan_frame(lazy, name, 1, texts), sliced=True)


def _with_folders(lazy: pl.LazyFrame, source: Place) -> pl.LazyFrame:
    """Spark and its like write a column as folders: country=FR/part-0.parquet. Polars would make 007 a number."""
    parts = {
        unquote(name): None if text == HIVE_NULL else unquote(text) for name, text in HIVE_PART.findall(str(source))
    }
    lacking = (name for name in parts if name not in lazy.collect_schema())
    return lazy.select(*(pl.lit(parts[name], pl.String).alias(name) for name in lacking), pl.all())


def _text(source: Path | bytes, name: str) -> Scan:
    head = _bytes(source, HEAD_BYTES)
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        raise InputError(f"{name} is empty.", "Check that the export finished.")
    if start.startswith(b"{") or start[1:].lstrip().startswith(b"{"):
        data = _whole(source, name).removeprefix(b"\xef\xbb\xbf")
        reader = pl.read_ndjson if start.startswith(b"{") else pl.read_json
        return Scan.of(read_frame(reader(io.BytesIO(data), infer_schema_length=None), name, 1))
    return scan_delimited(source, head, _size(source), name)


def _blocks(stream: IO[bytes] | gzip.GzipFile) -> Iterable[bytes]:
    return iter(partial(stream.read, BLOCK_BYTES), b"")


def _whole(source: Path | bytes, name: str) -> bytes:
    check_unpacked(name, _size(source), MOST_BYTES)
    return _bytes(source)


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


def _opened(source: Path | bytes) -> Any:
    return source if isinstance(source, Path) else io.BytesIO(source)


def _bytes(source: Path | bytes, count: int | None = None) -> bytes:
    if isinstance(source, bytes):
        return source[:count]
    with source.open("rb") as file:
        return file.read(count)


def _size(source: Path | bytes) -> int:
    return len(source) if isinstance(source, bytes) else source.stat().st_size

"""A file whose form is known, and whose rows have yet to be loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from gzip import BadGzipFile
from zipfile import BadZipFile
from zlib import error as ZlibError

import polars as pl

from storecast.core.errors import InputError
from storecast.core.places import reason_of
from storecast.tables.table import BEYOND, Table


@dataclass(frozen=True, eq=False)
class Scan:
    lazy: pl.LazyFrame
    form: Table  # which may have no rows
    rows: int  # for a text, an estimate
    sliced: bool = False  # whether any range of rows can be read without those before it

    @classmethod
    def of(cls, table: Table) -> "Scan":
        return cls(table.frame.lazy(), table, len(table))

    def table(self) -> Table:
        with reading(self.form.name):
            return self._table(self.lazy.collect(engine="streaming"))

    def tables(self, size: int) -> Iterator[Table]:
        """This many rows at a time."""
        with reading(self.form.name):
            yield from map(self._table, self.lazy.collect_batches(chunk_size=size, engine="streaming"))

    def _table(self, frame: pl.DataFrame) -> Table:
        return replace(self.form, frame=frame.drop(BEYOND) if BEYOND in frame and not frame[BEYOND].any() else frame)


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise InputError(f"{name} may not be read.", "Check its permissions, and close it in Excel.") from None
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{name} is not in the encoding that it seemed: {error}.", "Name it with --encoding."
        ) from None
    except (pl.exceptions.PolarsError, BadZipFile, BadGzipFile, ZlibError, EOFError) as error:
        reason = reason_of(error)[:200]
        raise InputError(f"{name} cannot be read ({reason}).", 'Export it again, or look for a stray ".') from None
    except OSError as error:
        raise OSError(f"{name} cannot be read: {reason_of(error)}") from None

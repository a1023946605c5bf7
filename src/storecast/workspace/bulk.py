"""A Delta Lake table whose rows are tagged with a batch or a run. SQL says which tags count."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from deltalake import ColumnProperties, DeltaTable, WriterProperties, write_deltalake
from deltalake.exceptions import DeltaError

from storecast.core.atomic import flush

ROW_GROUP = 2**17
SMALL_BYTES, MOST_SMALL = 4_000_000, 12
GRACE_HOURS = 1  # in which a reader may still want the files that a compaction replaced


@dataclass(frozen=True)
class Bulk:
    path: Path
    tag: str

    def append(self, tag: int, rows: pl.DataFrame) -> None:
        # A dictionary of forecasts, which all differ, takes half of the time and saves nothing.
        plain = {name: ColumnProperties(False) for name, dtype in rows.schema.items() if dtype.is_float()}
        properties = WriterProperties(compression="SNAPPY", max_row_group_size=ROW_GROUP, column_properties=plain)
        # Labels are spelt out a part at a time, since as text they are most of the size.
        texts: dict[Any, Any] = {name: pl.String for name, dtype in rows.schema.items() if dtype == pl.Enum}
        tagged = rows.lazy().cast(texts).select(pl.lit(tag, pl.Int32).alias(self.tag), pl.all()).collect_batches()
        with self._changing():
            write_deltalake(self.path, tagged, mode="append", schema_mode="merge", writer_properties=properties)

    def read(self, tags: Collection[int], *conditions: pl.Expr, columns: Collection[str] | None = None) -> pl.DataFrame:
        with self._failing():
            scan = pl.scan_delta(DeltaTable(self.path)).filter(pl.col(self.tag).is_in(list(tags)), *conditions)
            wanted = (name for name in scan.collect_schema() if columns is None or name in columns)
            return scan.select(wanted).collect(engine="streaming")

    def delete(self, tags: Collection[int]) -> None:
        if tags and self._exists():
            with self._changing():
                DeltaTable(self.path).delete(f"{self.tag} IN ({', '.join(str(int(tag)) for tag in tags)})")

    def tidy(self) -> None:
        """Joins small files, and deletes those that nothing has used for a while."""
        if not self._exists():
            return
        with self._changing():
            table = DeltaTable(self.path)
            sizes = pl.DataFrame(table.get_add_actions())["size_bytes"]
            if (sizes < SMALL_BYTES).sum() >= MOST_SMALL:
                table.optimize.compact(target_size=4 * SMALL_BYTES)
        if len(list(self.path.glob("*.parquet"))) > len(sizes):
            with self._failing():
                table.vacuum(GRACE_HOURS, dry_run=False, enforce_retention_duration=False, full=True)

    def _exists(self) -> bool:
        return DeltaTable.is_deltatable(str(self.path))

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """The library leaves its files in the system's cache, where a power cut would lose them."""
        before = set(self.path.rglob("*"))
        with self._failing():
            yield
        if new := sorted(set(self.path.rglob("*")) - before, reverse=True):
            for path in (*new, self.path / "_delta_log", self.path, self.path.parent):
                flush(path)

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except (DeltaError, OSError, pl.exceptions.ComputeError) as error:
            raise OSError(f"the table {self.path} failed: {' '.join(str(error).split())[:300]}") from error

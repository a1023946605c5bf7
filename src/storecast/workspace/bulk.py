"""A Delta Lake table whose rows are tagged with a batch or a run. SQL says which tags count."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl
from deltalake import ColumnProperties, DeltaTable, WriterProperties, write_deltalake

from storecast.core.atomic import flush
from storecast.core.places import Place, Remote
from storecast.tables.delta import address, failing, scan_delta

ROW_GROUP = 2**17
SMALL_BYTES, MOST_SMALL = 4_000_000, 12
GRACE_HOURS = 1  # in which a reader may still want the files that a compaction replaced


@dataclass(frozen=True)
class Bulk:
    path: Place
    tag: str

    def append(self, tag: int, rows: pl.DataFrame) -> None:
        # A dictionary of forecasts, which all differ, takes half of the time and saves nothing.
        plain = {name: ColumnProperties(False) for name, dtype in rows.schema.items() if dtype.is_float()}
        properties = WriterProperties(compression="SNAPPY", max_row_group_size=ROW_GROUP, column_properties=plain)
        # Labels are spelt out a part at a time, since as text they are most of the size.
        texts: dict[Any, Any] = {name: pl.String for name, dtype in rows.schema.items() if dtype == pl.Enum}
        tagged = rows.lazy().cast(texts).select(pl.lit(tag, pl.Int32).alias(self.tag), pl.all()).collect_batches()
        with self._changing():
            uri, options = address(self.path).values()
            write_deltalake(
                uri, tagged, mode="append", schema_mode="merge", writer_properties=properties, storage_options=options
            )

    def read(self, tags: Collection[int], *conditions: pl.Expr, columns: Collection[str] | None = None) -> pl.DataFrame:
        with failing(self.path):
            scan = scan_delta(self.path).filter(pl.col(self.tag).is_in(list(tags)), *conditions)
            wanted = (name for name in scan.collect_schema() if columns is None or name in columns)
            return scan.select(wanted).collect(engine="streaming")

    def delete(self, tags: Collection[int]) -> None:
        if tags and self._exists():
            with self._changing():
                DeltaTable(**address(self.path)).delete(f"{self.tag} IN ({', '.join(str(int(tag)) for tag in tags)})")

    def tidy(self) -> None:
        """Joins small files, and deletes those that nothing has used for a while."""
        if not self._exists():
            return
        with self._changing():
            table = DeltaTable(**address(self.path))
            sizes = pl.DataFrame(table.get_add_actions())["size_bytes"]
            if (sizes < SMALL_BYTES).sum() >= MOST_SMALL:
                table.optimize.compact(target_size=4 * SMALL_BYTES)
        if isinstance(self.path, Remote) or len(list(self.path.glob("*.parquet"))) > len(sizes):
            with failing(self.path):
                table.vacuum(GRACE_HOURS, dry_run=False, enforce_retention_duration=False, full=True)

    def _exists(self) -> bool:
        with failing(self.path):
            return DeltaTable.is_deltatable(**address(self.path))

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """The library leaves its files in the system's cache, where a power cut would lose them."""
        if isinstance(self.path, Remote):
            with failing(self.path):
                yield
            return
        before = set(self.path.rglob("*"))
        with failing(self.path):
            yield
        if new := sorted(set(self.path.rglob("*")) - before, reverse=True):
            for path in (*new, self.path / "_delta_log", self.path, self.path.parent):
                flush(path)

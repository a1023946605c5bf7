"""Delta Lake tables. A result in many files appears in one commit."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from secrets import token_hex
from typing import Any

import polars as pl

from storecast.core.extras import require
from storecast.core.places import Place, Remote, reaching, reason_of, s3_options


def address(where: Place) -> dict[str, Any]:
    return {"table_uri": str(where), "storage_options": s3_options() if isinstance(where, Remote) else None}


def scan_delta(where: Place) -> pl.LazyFrame:
    with failing(where):
        from deltalake import DeltaTable

        return pl.scan_delta(DeltaTable(**address(where)), **reaching(where))


def new_part() -> str:
    return f"part-{token_hex(8)}.parquet"


def commit(where: Place, sizes: Mapping[str, int], schema: pl.Schema) -> None:
    """These Parquet files, which lie in the table's folder already, become all of its rows."""
    with failing(where):
        from deltalake import DeltaTable, Schema
        from deltalake.transaction import AddAction, create_table_with_add_actions

        added = [AddAction(name, size, {}, int(1e3 * time.time()), True, "{}") for name, size in sizes.items()]
        mode: Any = "overwrite" if DeltaTable.is_deltatable(**address(where)) else "error"
        create_table_with_add_actions(schema=Schema.from_arrow(schema), add_actions=added, mode=mode, **address(where))


@contextmanager
def failing(where: Place) -> Iterator[None]:
    require("delta", "a Delta table")
    from deltalake.exceptions import DeltaError

    try:
        yield
    except (DeltaError, OSError, pl.exceptions.ComputeError) as error:
        raise OSError(f"the table {where} failed: {reason_of(error)}") from None

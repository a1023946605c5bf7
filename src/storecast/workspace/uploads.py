"""Uploads wait in SQL, where a small write is quick, until the writer makes a batch of them."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import select

from storecast.core.calendar import written
from storecast.core.notes import EXAMPLES, counted
from storecast.workspace import schema
from storecast.workspace.database import now, record, set_fact
from storecast.workspace.layout import Layout
from storecast.workspace.rows import PLAN, TRANSACTIONS
from storecast.workspace.store import Store

KEY_DAYS = 30
MOST_AT_ONCE = 20_000


class Upload(NamedTuple):
    by: str
    rows: bytes  # one line of JSON: a list for each column of the table of sales, and the sender
    key: str | None
    digest: str | None
    once: bool  # whether the same digest under any key makes it a repeat


def insert(store: Store, uploads: Sequence[Upload]) -> list[int | str]:
    """In one commit. For each: its id, or else the digest of the earlier upload with its key."""
    table, at = schema.uploads, now()
    with store.database.transaction() as connection:
        known: dict[str, str] = {}
        if keys := [each.key for each in uploads if each.key]:
            known = dict(
                connection.execute(
                    table.select().with_only_columns(table.c.key, table.c.digest).where(table.c.key.in_(keys))
                ).all()
            )
        seen = {each.digest for each in uploads if each.once}
        seen = {*connection.scalars(select(table.c.digest).where(table.c.digest.in_(seen)))} if seen else seen
        earlier: list[str | None] = []
        for each in uploads:
            earlier.append(each.digest if each.once and each.digest in seen else known.get(each.key or ""))
            if each.key and earlier[-1] is None:
                known[each.key] = each.digest or ""
                seen.add(each.digest)
        new = [
            {"by": each.by, "rows": each.rows, "key": each.key, "digest": each.digest, "at": at}
            for each, twin in zip(uploads, earlier, strict=True)
            if twin is None
        ]
        ids = iter(
            connection.scalars(table.insert().returning(table.c.id, sort_by_parameter_order=True), new).all()
            if new
            else ()
        )
    return [next(ids) if twin is None else twin for twin in earlier]


def is_known(store: Store, key: str) -> bool:
    return bool(store.database.one(schema.uploads.select().where(schema.uploads.c.key == key)))


def waiting(store: Store, most: int | None = None) -> list[Any]:
    table = schema.uploads
    after = table.select().where(table.c.id > (store.database.fact("merged") or 0), table.c.rows.is_not(None))
    return store.database.all(after.order_by(table.c.id).limit(most))


def frame_of(uploads: Sequence[bytes], layout: Layout) -> pl.DataFrame:
    """The rows of these uploads, in order."""
    types: dict[str, Any] = {"kind": pl.String, "date": pl.String, "sales": pl.Float64}
    for name, stored in layout.columns.items():
        types[stored] = pl.Float32 if layout.influencers.get(name) is False else pl.String
    types |= {"open": pl.Float32, "stockout": pl.Float32, "lines": pl.Int32, "last_hour": pl.Float32}
    lists: dict[str, Any] = {name: pl.List(dtype) for name, dtype in types.items()}
    frame = pl.read_ndjson(b"\n".join(uploads), schema=lists | {"sender": pl.String})
    given = [name for name in lists if frame[name].null_count() < len(frame)]
    blanks = (pl.col(name).fill_null(pl.lit(None, types[name]).repeat_by(pl.col("date").list.len())) for name in given)
    frame = frame.select(*blanks, "sender").explode(given)
    moments = pl.col("date").str.to_datetime("%Y-%m-%d %H:%M", time_unit="us")
    frame = frame.with_columns(moments if layout.calendar.step == "hour" else pl.col("date").str.to_date("%Y-%m-%d"))
    return frame.drop(column.name for column in frame if column.null_count() == len(frame) and column.name != "sales")


def merge_uploads(store: Store) -> None:
    """The caller is the writer. An upload leaves SQL in the commit that makes its batch count."""
    table, batches = schema.uploads, schema.batches
    while uploads := waiting(store, MOST_AT_ONCE):
        layout, last = store.known_layout(), uploads[-1].id
        rows = _by_cell(frame_of([each.rows for each in uploads], layout), layout)
        sold = rows.filter(pl.col("kind") != PLAN)
        dates = (sold if len(sold) else rows)["date"].to_numpy().astype(layout.calendar.dates(0, 1).dtype)
        facts = {
            "kind": "sales" if len(sold) else "plans",
            "name": counted(len(uploads), "upload"),
            "digest": f"uploads to {last}",
            "first": written(dates.min()),
            "last": written(dates.max()),
        }
        senders = [name for name, _ in Counter(each.by for each in uploads).most_common()]
        by = ", ".join(senders[:EXAMPLES]) + f" and {len(senders) - EXAMPLES:,} more" * (len(senders) > EXAMPLES)
        number = store.database.insert(
            batches, state="writing", rows=len(rows), uploaded=True, at=now(), by=by, **facts
        )
        store.sales.append(number, rows)
        keys = {
            name: tuple(sorted({*known, *rows[layout.columns[name]].unique()})) for name, known in layout.keys.items()
        }
        merged = table.c.id.between(uploads[0].id, last)
        with store.database.transaction() as connection:
            connection.execute(batches.update().where(batches.c.id == number).values(state="kept"))
            connection.execute(table.delete().where(merged, table.c.key.is_(None)))
            connection.execute(table.update().where(merged).values(rows=None, batch=number))
            set_fact(connection, "merged", last)
            set_fact(connection, "layout", layout.model_copy(update={"keys": keys}).model_dump(mode="json"))
            record(connection, by, f"Added batch {number}: {counted(len(rows), 'row')} from {facts['name']}.")
        if len(uploads) < MOST_AT_ONCE:  # or a steady stream would never let a run begin
            return


def forget_keys(store: Store) -> None:
    table = schema.uploads
    store.database.write(table.delete().where(table.c.rows.is_(None), table.c.at < now() - timedelta(KEY_DAYS)))


def _by_cell(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """One row for each series and date, since a table keeps no order within a batch."""
    cell = ["date", *(layout.columns[key] for key in layout.keys)]
    special = {"kind": pl.col("kind").max(), "lines": pl.col("lines").sum(), "last_hour": pl.col("last_hour").max()}
    if layout.transactions:
        special["sales"] = pl.when(pl.col("kind").max() == TRANSACTIONS).then(pl.col("sales").sum())
    return (
        rows.group_by(cell)
        .agg(special.get(name, pl.col(name).drop_nulls().last()) for name in rows.columns if name not in cell)
        .sort(cell)
    )

"""The small facts, in SQL. A change here needs a migration. Times are in UTC, and periods are ISO texts."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()


def _table(name: str, *columns: Column[Any]) -> Table:
    """An id is never used again, since the Delta tables may hold rows that are tagged with it."""
    return Table(name, metadata, Column("id", Integer, primary_key=True), *columns, sqlite_autoincrement=True)


facts = Table("facts", metadata, Column("name", Text, primary_key=True), Column("value", JSON))
batches = _table(
    "batches",
    Column("state", Text, nullable=False),  # writing, kept, removed or abandoned
    Column("kind", Text, nullable=False),  # sales, plans, events or disruptions
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("first", Text),
    Column("last", Text),
    Column("spans", JSON),
    Column("key", Text, index=True),  # of an upload that was a batch by itself
    Column("uploaded", Boolean, nullable=False, default=False),  # whether it is made of uploads
    Column("at", DateTime, nullable=False),
    Column("by", Text, nullable=False),
    Column("purged", Boolean, nullable=False, default=False),
)
runs = _table(
    "runs",
    Column("state", Text, nullable=False),  # queued, running, passed, held, replay or failed
    Column("doing", Text),  # while it runs, and then any error
    Column("at", DateTime, nullable=False),
    Column("by", Text, nullable=False),
    Column("tries", Integer),  # of one that was queued, which is tried again if it dies
    Column("finished_at", DateTime),
    Column("batch", Integer),  # the last that it used
    Column("settings", JSON),
    Column("model", Text),
    Column("fit", JSON),  # see fitting.Lineage
    Column("cutoff", Text),
    Column("shape", JSON),  # see issued.Shape
    Column("historical_wape", Double),
    Column("wape_limit", Double),
    Column("notes", JSON),
    Column("purged", Boolean, nullable=False, default=False),
)
publications = _table(
    "publications",
    Column("run", ForeignKey("runs.id"), nullable=False),
    Column("at", DateTime, nullable=False),
)
alerts = _table(
    "alerts",
    Column("run", ForeignKey("runs.id"), nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("labels", JSON, nullable=False),
    Column("figure", Double),
    Column("finding", Text, nullable=False),
    Column("cause", Text, nullable=False),
    Column("unsent", Boolean, nullable=False),
)
SUMS = ("cells", "inside", "sold", "error", "net", "forecast", "ours", "last_year", "swing", "swung")
scores = Table(
    "scores",
    metadata,
    Column("date", Text, primary_key=True),
    Column("run", ForeignKey("runs.id"), primary_key=True),
    Column("ahead", Integer, nullable=False),
    *(Column(name, Double, nullable=False) for name in SUMS),
)
overrides = _table(
    "overrides",
    Column("labels", JSON, nullable=False),
    Column("first", Text, nullable=False),
    Column("last", Text, nullable=False),
    Column("step", Text, nullable=False),  # of those periods
    Column("value", Double),
    Column("scale", Double),
    Column("reason", Text, nullable=False),
    Column("at", DateTime, nullable=False),
    Column("by", Text, nullable=False),
    Column("withdrawn_at", DateTime),
)
verdicts = Table(
    "verdicts",
    metadata,
    Column("date", Text, primary_key=True),
    Column("override", ForeignKey("overrides.id"), primary_key=True),
    *(Column(name, Double, nullable=False) for name in ("sold", "error", "model_error")),
)
journal = _table(
    "journal",
    Column("at", DateTime, nullable=False),
    Column("by", Text, nullable=False),
    Column("change", Text, nullable=False),
    Column("labels", JSON, nullable=False),  # that it concerns, if not all
)
tokens = _table(
    "tokens",
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("scope", JSON, nullable=False),
    Column("at", DateTime, nullable=False),
    Column("revoked_at", DateTime),
)
uploads = Table(
    "uploads",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("at", DateTime, nullable=False),
    Column("by", Text, nullable=False),
    Column("key", Text),  # by which a retry is known
    Column("digest", Text, index=True),
    Column("batch", Integer),
    Column("rows", LargeBinary),  # as JSON, until they are in a batch
    Index("ix_uploads_key", "key", unique=True),
    sqlite_autoincrement=True,
)

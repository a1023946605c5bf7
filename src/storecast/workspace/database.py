"""The connection to SQLite or PostgreSQL, its migrations, and the lock of the one writer."""

import logging
import math
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from filelock import FileLock, Timeout
from sqlalchemy.exc import ArgumentError, DBAPIError

from storecast.core.errors import InputError
from storecast.workspace import schema

REVISIONS = ("0001",)
BUSY_SECONDS = 60
WRITER, MIGRATION = 0x53544F52, 0x53544F53  # PostgreSQL's advisory locks
WAITING = "another command is writing to this workspace, so this one waits"


class Busy(InputError):
    """Another writer has the workspace, and this one may not wait for long."""


class Database:
    def __init__(self, url: str | None, folder: Path) -> None:
        self.folder, self.url = folder, _url(url, folder)
        self.embedded = self.url.get_backend_name() == "sqlite"
        arguments = {"timeout": BUSY_SECONDS, "isolation_level": None} if self.embedded else {"connect_timeout": 10}
        self.engine = sql.create_engine(
            self.url, connect_args=arguments, pool_pre_ping=not self.embedded, hide_parameters=True, max_overflow=45
        )
        weakref.finalize(self, self.engine.dispose)
        if self.embedded:
            sql.event.listen(self.engine, "connect", _durable)

    def all(self, query: Any) -> list[Any]:
        with self._connected() as connection:
            return list(connection.execute(query))

    def one(self, query: Any) -> Any:
        return next(iter(self.all(query.limit(1))), None)

    def last_change(self) -> int:
        """Every change but an upload is in the journal."""
        return int(self.one(sql.select(sql.func.max(schema.journal.c.id)))[0] or 0)

    def fact(self, name: str) -> Any:
        row = self.one(schema.facts.select().where(schema.facts.c.name == name))
        return row and row.value

    def write(self, statement: Any) -> Any:
        with self.transaction() as connection:
            return connection.execute(statement)

    def insert(self, table: sql.Table, **values: Any) -> int:
        return int(self.write(table.insert().values(**values)).inserted_primary_key[0])

    @contextmanager
    def transaction(self) -> Iterator[sql.Connection]:
        with self._connected() as connection, connection.begin():
            if self.embedded:  # one that began by reading could not wait for another writer
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def locked(self, seconds: float = math.inf) -> Iterator[None]:
        """Either kind of lock ends with its process, however that ends."""
        with ExitStack() as stack:
            if self.embedded:
                lock = FileLock(self.folder / "writer.lock")
            else:
                connection = stack.enter_context(self._connected()).execution_options(isolation_level="AUTOCOMMIT")
                connection.detach()  # so that closing it ends the lock

            def taken() -> bool:
                if not self.embedded:
                    return bool(connection.scalar(sql.select(sql.func.pg_try_advisory_lock(WRITER))))
                with suppress(Timeout):
                    stack.enter_context(lock.acquire(blocking=False))
                return lock.is_locked

            deadline, told = time.monotonic() + seconds, seconds < math.inf
            while not taken():
                if time.monotonic() >= deadline:
                    raise Busy("a run is in progress.", "Try again when it has finished.")
                if not told:
                    logging.getLogger("storecast").warning(WAITING)
                told = True
                time.sleep(0.1)
            yield

    def revision(self) -> str | None:
        with self._connected() as connection:
            if not sql.inspect(connection).has_table("storecast_version"):
                return None
            return connection.scalar(sql.text("SELECT version_num FROM storecast_version"))  # type: ignore[no-any-return]

    def migrate(self) -> None:
        if (revision := self.revision()) == REVISIONS[-1]:
            return
        if revision not in (None, *REVISIONS):
            raise InputError(
                f"the database of {self.folder} has format {revision}, and this storecast reads up to {REVISIONS[-1]}.",
                "Upgrade storecast.",
            )
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", "storecast.workspace:migrations")
        with self.transaction() as connection:
            if not self.embedded:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(MIGRATION)))
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")

    @contextmanager
    def _connected(self) -> Iterator[sql.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            if isinstance(error, sql.exc.IntegrityError):
                raise
            raise OSError(f"the database {self.url.database} failed: {str(error.orig).splitlines()[0]}") from error


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def set_fact(connection: sql.Connection, name: str, value: Any) -> None:
    connection.execute(schema.facts.delete().where(schema.facts.c.name == name))
    connection.execute(schema.facts.insert().values(name=name, value=value))


def record(connection: sql.Connection, by: str, change: str, labels: dict[str, list[str]] | None = None) -> None:
    connection.execute(schema.journal.insert().values(at=now(), by=by, change=change, labels=labels or {}))


def _url(given: str | None, folder: Path) -> sql.URL:
    if given is None:
        return sql.URL.create("sqlite", database=str(folder.resolve() / "workspace.sqlite"))
    try:
        if (url := sql.make_url(given)).get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        pass
    raise InputError(
        "the database is not a PostgreSQL URL.", "Write it as postgresql://user@host/name, or leave it out."
    )


def _durable(connection: Any, _: Any) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")

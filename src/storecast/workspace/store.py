"""A workspace's folder: its settings, its database and its tables."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any

from storecast.api.config import OUTPUTS, STAMPS, WORKSPACE_FORMAT, read_config
from storecast.api.inputs import split_options
from storecast.api.options import WorkspaceOptions
from storecast.core.atomic import flush
from storecast.core.errors import InputError
from storecast.core.places import place
from storecast.tables.config_file import write_config
from storecast.tables.options import ReadOptions
from storecast.workspace import schema
from storecast.workspace.bulk import Bulk
from storecast.workspace.database import Database, now, set_fact
from storecast.workspace.layout import Layout

CONFIG = "storecast.toml"
FINISHED = ("passed", "held")
MOST_TRIES = 3


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.config = folder, folder / CONFIG
        if not is_workspace(folder):
            raise InputError(f"{folder} is not a workspace.", f"Make one with: storecast workspace init {folder} FILE")
        options, self.id = self.settings()[0], read_config(self.config, STAMPS).get("id")
        self.database = Database(options.database, folder)
        self.database.migrate()
        tables = place(options.tables or "tables")
        tables = folder / tables if isinstance(tables, Path) else tables
        self.sales = Bulk(tables / "sales", "batch")
        self.forecasts, self.totals, self.checks = (Bulk(tables / n, "run") for n in ("forecasts", "totals", "checks"))
        self.work = tables / ".work"
        self._claim()

    @classmethod
    def create(cls, folder: Path, options: dict[str, Any]) -> "Store":
        """Over one that has no sales yet, as a first attempt may have left it."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}.", "Choose another.") from None
        config = folder / CONFIG
        before, stamps = config.read_bytes() if config.exists() else None, {}
        if not is_workspace(folder):
            stamps = {"format": WORKSPACE_FORMAT, "id": token_hex(8)}
        write_config(config, stamps | options, private="database" in options or "webhook" in options)
        try:
            store = cls(folder)
        except (InputError, OSError):
            config.unlink() if before is None else config.write_bytes(before)
            raise
        flush(config)
        flush(folder)
        return store

    def settings(self) -> tuple[WorkspaceOptions, ReadOptions]:
        """Read anew each time, since the file is the user's to edit."""
        return split_options(WorkspaceOptions, {"config": self.config})

    def outputs(self) -> dict[str, str]:
        return read_config(self.config, OUTPUTS[:2])

    def layout(self) -> Layout | None:
        return (saved := self.database.fact("layout")) and Layout.model_validate(saved)

    def known_layout(self) -> Layout:
        if not (layout := self.layout()):
            raise InputError(
                f"{self.folder} has no sales yet.", f"Add some: storecast workspace add {self.folder} FILE"
            )
        return layout

    def batches(self, *kinds: str) -> list[Any]:
        batches = schema.batches
        kept = self.database.all(batches.select().where(batches.c.state == "kept").order_by(batches.c.id))
        return [batch for batch in kept if not kinds or batch.kind in kinds]

    def run(self, number: int) -> Any:
        return self.database.one(schema.runs.select().where(schema.runs.c.id == number)) if 0 < number < 2**31 else None

    def latest(self, *states: str) -> Any:
        runs = schema.runs
        return self.database.one(
            runs.select().where(runs.c.state.in_(states or FINISHED)).order_by(runs.c.finished_at.desc())
        )

    def published(self) -> Any:
        return self.database.one(
            _issued().add_columns(schema.runs.c.settings).order_by(schema.publications.c.id.desc())
        )

    def issued(self, since: str = "") -> list[Any]:
        """For each cutoff, in order, the run that was published last."""
        query = _issued().where(schema.runs.c.cutoff >= since).order_by(schema.publications.c.id)
        return [run for _, run in sorted({run.cutoff: run for run in self.database.all(query)}.items())]

    def model_path(self, run: int) -> Path:
        return self.folder / "models" / f"run-{run}.npz"

    @contextmanager
    def writing(self, seconds: float = math.inf) -> Iterator[None]:
        """As the one writer. Whatever is still marked as under way was left by one that died."""
        runs, batches = schema.runs, schema.batches
        with self.database.locked(seconds):
            with self.database.transaction() as connection:
                again = runs.update().where(runs.c.state == "running", runs.c.tries < MOST_TRIES)
                connection.execute(again.values(state="queued", doing=None))
                died = {"state": "failed", "doing": "it was interrupted", "finished_at": now()}
                connection.execute(runs.update().where(runs.c.state == "running").values(died))
                connection.execute(batches.update().where(batches.c.state == "writing").values(state="abandoned"))
            yield

    def _claim(self) -> None:
        """So that two workspaces never share a database, and a lost one is not taken for an empty one."""
        if (owner := self.database.fact("id")) is None:
            if self.sales.path.exists():
                raise InputError(
                    f"{self.sales.path} holds sales, but the database knows nothing of them.",
                    f"Restore the database from a backup, or correct `database` or `tables` in {self.config}.",
                )
            with self.database.transaction() as connection:
                set_fact(connection, "id", self.id)
        elif owner != self.id:
            raise InputError(f"the database of {self.folder} belongs to another workspace.", "Give each its own.")


def is_workspace(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and "format" in read_config(folder / CONFIG, STAMPS)


def _issued() -> Any:
    """Notes and settings are left out, since a long-lived workspace has thousands of these."""
    runs, publications = schema.runs, schema.publications
    columns = (column for column in runs.c if column.name not in ("notes", "settings"))
    return runs.select().with_only_columns(*columns, publications.c.at.label("issued_at")).join_from(runs, publications)

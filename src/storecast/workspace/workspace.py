"""A workspace as users hold it. Each method is the command of its name."""

import getpass
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from storecast.api.choosing import choose_first
from storecast.api.config import OUTPUTS, read_config
from storecast.api.inputs import split_options
from storecast.api.options import OverrideOptions, RunOptions, TokenOptions, WorkspaceOptions
from storecast.core.atomic import check_destination
from storecast.core.errors import InputError
from storecast.core.places import place
from storecast.core.settings import Settings
from storecast.models.base import Model
from storecast.models.registry import DEFAULT, registered_name
from storecast.tables.continuing import BESIDE
from storecast.tables.formats import check_format, check_report
from storecast.tables.options import ReadOptions
from storecast.tables.sources import paths_in
from storecast.workspace import adding, overrides, publishing, schema, tokens
from storecast.workspace.exporting import Export, export
from storecast.workspace.intake import SPELLING
from storecast.workspace.issued import Shape, read_checks
from storecast.workspace.status import Status
from storecast.workspace.store import Store, is_workspace
from storecast.workspace.tidying import tidy
from storecast.workspace.uploads import merge_uploads

T = TypeVar("T")


class Workspace:
    def __init__(self, folder: str | Path, by: str | None = None) -> None:
        """`by` names whoever acts, for the journal. By default it is the user's login."""
        self.store, self.by = Store(Path(folder).expanduser()), by or _login()
        self.added: adding.Added | None = None  # by `init`

    def __repr__(self) -> str:
        return f"<Workspace {self.store.folder}>"

    @classmethod
    def init(cls, folder: str | Path, sales: Any, model: Any = None, **options: Any) -> "Workspace":
        """A new workspace with these sales. It keeps the options, which are those of `forecast` and a few more."""
        folder = Path(folder).expanduser()
        if is_workspace(folder) and Store(folder).layout():
            raise InputError(
                f"{folder} is a workspace already.", f"To add sales: storecast workspace add {folder} FILE"
            )
        if options.get("config") is None and (folder / "storecast.toml").is_file():
            options["config"] = folder / "storecast.toml"
        given = {name: options.pop(name, None) for name in OUTPUTS[:2]}
        outputs = read_config(options.get("config"), given) | {name: path for name, path in given.items() if path}
        run, reading = split_options(WorkspaceOptions, options | _named(model, options))
        choose_first(run.model or DEFAULT, run)
        for name, path in outputs.items():
            (check_report if name == "report" else check_format)(Path(path))
            if Path(path).exists():
                check_destination(Path(path), paths_in(sales, reading.future, reading.events, reading.disruptions))
        # The file is read before anything is made, so that a bad one leaves nothing behind.
        kept = ReadOptions(**{name: value for name, value in reading.given().items() if name not in BESIDE})
        delivery = adding.receive(None, _given(sales), kept, reading, None, run.cutoff)
        assert delivery.grid
        for grouping in (*run.groupings(), run.partition_by or ()):
            delivery.grid.reported.labels.grouped(grouping)
        settings = {name: value for name, value in sorted((kept.given() | run.given()).items()) if name != "cutoff"}
        if run.tables:
            settings["tables"] = str(place(run.tables).resolve())
        store = Store.create(folder, settings | {name: Path(path) for name, path in outputs.items()})
        with store.writing():
            if store.layout():
                raise InputError(f"{folder} has just become a workspace.", "Add to it instead.")
            added = adding.keep(store, delivery, _login())
        workspace = cls(folder)
        workspace.added = added
        return workspace

    def add(self, sales: Any = None, overlap: adding.Overlapping = None, **options: Any) -> adding.Added:
        """New or corrected sales, and any `future`, `events` or `disruptions`. All of it is taken, or none."""
        if overlap not in (None, "add", "replace"):
            raise InputError(f"overlap cannot be {overlap}.", "Choose from add, replace.")
        flags, reading = split_options(Settings, options)[1], self.store.settings()[1]
        with self.store.writing():
            merge_uploads(self.store)  # which came first
            flags = _for_one_file(flags, reading) if self.store.layout() else flags
            return adding.keep(self.store, adding.receive(self.store, _given(sales), reading, flags, overlap), self.by)

    def remove(self, batch: int) -> str:
        """Take a batch back. The next run does without it."""
        with self.store.writing():
            change = adding.remove(self.store, batch, self.by)
            tidy(self.store)
        return change

    def run(
        self, out: str | Path | None = None, report: str | Path | None = None, client: Any = None, **options: Any
    ) -> Status:
        """Forecast, check, and publish or hold. `out` and `report` get whichever forecast is then published."""
        from storecast.workspace.running import run

        chosen, configured = RunOptions(**options), self.store.outputs()
        outputs = (out or configured.get("out"), check_format), (report or configured.get("report"), check_report)

        def prepare() -> None:
            for path, check in outputs:
                if path:
                    check(Path(path))
                    check_destination(Path(path))

        number, notes = run(self.store, self.by, chosen, client, prepare)
        status = Status(self.store, tuple(notes))
        if out:
            self.export(number if self.store.run(number).state == "replay" else None).write(out)
        else:
            self._write_out()
        if page := outputs[1][0]:
            status.report(page)
        return status

    def status(self) -> Status:
        return Status(self.store)

    def export(self, run: int | None = None) -> Export:
        """The published forecast, or that of any finished run, with the overrides."""
        if run is None:
            published = self._published()
            return export(self.store, published, published.issued_at)
        if not (found := self.store.run(run)) or not found.shape:
            raise InputError(f"there is no finished run {run}.", "`storecast workspace status` lists the runs.")
        issued = schema.publications.select().where(schema.publications.c.run == run)
        return export(self.store, found, max((each.at for each in self.store.database.all(issued)), default=None))

    def override(self, series: Any = None, **options: Any) -> int:
        """Set or scale the forecast of a series, or of the total of those with these labels. Returns its number."""
        run = self._published()
        labels = read_checks(self.store, run, self.store.known_layout())[0]
        given = OverrideOptions(series=series, **options)
        named = labels.take(labels.matching(given.chosen()))
        marked = {named[name].name: sorted({*named[name].texts()}) for name in given.chosen()}
        return self._write_out(
            overrides.add_overrides(self.store, marked, Shape(**run.shape).calendar, [given], self.by)[0]
        )

    def withdraw(self, override: int) -> str:
        return self._write_out(overrides.withdraw(self.store, override, self.by))

    def release(self, run: int | None = None) -> str:
        """Publish a forecast that was held: by default, the last."""
        return self._write_out(publishing.release(self.store, run, self.by))

    def restore(self, run: int) -> str:
        """Publish an earlier run again."""
        return self._write_out(publishing.restore(self.store, run, self.by))

    def token(self, **options: Any) -> str:
        """A new token for the service, with a `role`, and perhaps a `scope` and a `name`. It is shown only now."""
        return tokens.create(self.store, TokenOptions(**options), self.by)

    def revoke(self, token: int) -> str:
        return tokens.revoke(self.store, token, self.by)

    def _write_out(self, result: T = None) -> T:  # type: ignore[assignment]
        """So that the file which the settings name is always the published forecast."""
        if out := self.store.outputs().get("out"):
            self.export().write(out)
        return result

    def _published(self) -> Any:
        if not (run := self.store.published()):
            raise InputError("nothing is published yet.", f"Make a run: storecast workspace run {self.store.folder}")
        return run


def _login() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return "unknown"


def _given(sales: Any) -> Any:
    return None if isinstance(sales, tuple | list) and not sales else sales


def _named(model: Any, options: dict[str, Any]) -> dict[str, Any]:
    """A model object as the options that stand for it in a file."""
    if model is None or isinstance(model, str):
        return {"model": model}
    if not isinstance(model, Model) or not registered_name(type(model)) or "set" in options:
        raise InputError(
            "a workspace takes a model that `storecast models` lists.", "Give its name, or an object and no set."
        )
    cleaning = model.cleaning.given() if model.cleaning else {"clean": False}
    return {"model": model.name, "set": model.assignments() or None} | cleaning


def _for_one_file(flags: ReadOptions, reading: ReadOptions) -> ReadOptions:
    """Scripts may repeat the options of `init`, but only those that say how a file is spelt can differ."""
    own = {name: value for name, value in flags.given().items() if name in (*SPELLING, *BESIDE)}
    if other := next((n for n, value in flags.given().items() if n not in own and value != getattr(reading, n)), None):
        raise InputError(f"{other} is a setting of the whole workspace.", "Change it in its storecast.toml.")
    return ReadOptions(**own)

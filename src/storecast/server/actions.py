"""What a caller can do, by the API or by a page, within its role and its scope."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import polars as pl
from fastapi import HTTPException
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from storecast.api.options import OverrideOptions
from storecast.core.arrays import Ints
from storecast.core.errors import InputError
from storecast.core.labels import Labels
from storecast.core.notes import Note
from storecast.evaluation.blame import Alert
from storecast.server.access import Caller
from storecast.server.live import Live
from storecast.server.posted import MOST_ROWS, Row
from storecast.server.sales import rows_from
from storecast.server.view import View
from storecast.tables.options import ReadOptions
from storecast.workspace import adding, overrides
from storecast.workspace.intake import Intake, sales_intake
from storecast.workspace.layout import look
from storecast.workspace.publishing import queue_run
from storecast.workspace.uploads import Upload, merge_uploads

LOCK_SECONDS = 30
Wanted = dict[str, list[str]]


@dataclass(frozen=True)
class Desk:
    live: Live
    caller: Caller

    def view(self) -> View:
        if not (view := self.live.sync(wait=self.live.view is None)):
            raise HTTPException(404, "No forecast is published yet.")
        return view

    def wanted(self, labels: Labels, pairs: list[tuple[str, str]]) -> Wanted:
        """With names and values as the workspace spells them."""
        wanted: Wanted = {}
        for name, value in pairs:
            label = labels[name]
            alike = [] if value in label.values else [each for each in label.values if look(each) == look(value)]
            wanted.setdefault(label.name, []).append(alike[0] if len(alike) == 1 else value)
        return wanted

    def chosen(self, pairs: list[tuple[str, str]]) -> tuple[View, Wanted, Ints]:
        view = self.view()
        wanted = self.wanted(view.issue.labels, pairs)
        return view, wanted, self.caller.rows(view.issue.labels, wanted)

    async def upload(self, rows: list[Row], key: str | None, body: bytes) -> bool:
        """Whether they are new. Transactions add up, so those that come again with no key may be either."""
        live, digest = self.live, None
        if not rows:
            return True
        assert live.sales.layout
        if key or live.sales.layout.transactions:
            digest = sha256(body).hexdigest()
        stamp = digest and sha256(f"{self.caller.id} {bool(key)} {key or digest}".encode()).hexdigest()
        earlier = await live.inbox.put(Upload(self.caller.name, to_json(rows), stamp, digest))
        if isinstance(earlier, int):
            live.metrics.rows.inc(len(rows))
        elif not key:
            raise HTTPException(
                409, "These very rows were stored before. If they are new sales, send an Idempotency-Key."
            )
        elif earlier != digest:
            raise HTTPException(409, "This Idempotency-Key was used for other rows.")
        return isinstance(earlier, int)

    def read_file(self, source: Any, flags: ReadOptions) -> tuple[Intake, list[Row], tuple[Note, ...]]:
        """A file for a workspace that has sales. Its rows are left in the intake if they are too many for an upload."""
        sales = self.live.sales
        grid, layout, known = sales.current(), sales.layout, sales.form
        assert grid
        assert layout
        assert known
        form, directory = known
        reading = ReadOptions(
            **{
                k: v
                for k, v in self.live.store.settings()[1].given().items()
                if k not in ("influencers", "observed", "attributes")
            }
        )
        intake, own, read = sales_intake(source, layout, reading, flags, form.latest)
        assert intake.rows is not None
        if read.columns != layout.columns or len(intake) > MOST_ROWS or intake.first < grid.reported.calendar.date(0):
            if not self.caller.may("plan", whole=True):
                raise InputError(
                    f"an upload has at most {MOST_ROWS:,} rows, and none from before {grid.reported.calendar.date(0)}.",
                    "Split it, or ask a planner.",
                )
            return intake, [], intake.notes
        rows = rows_from(intake.rows, layout, self.caller.name)
        directory.admit(rows, self.caller, grid.reported.periods)
        return (
            intake,
            rows,
            (*intake.notes, *(adding.overlap(grid.reported, own.reported, intake.name) if layout.transactions else ())),
        )

    async def upload_file(self, source: Any, flags: ReadOptions, key: str | None) -> tuple[int, bool]:
        """The count of its rows, and whether they are new. A first or a large file is a batch, and starts a run."""
        if self.live.sales.form:
            try:
                intake, rows, _ = await run_in_threadpool(self.read_file, source, flags)
            except adding.Repeated as error:
                raise HTTPException(409, f"{error.problem} Send only what is new.") from None
            if rows:
                digest, transactions = intake.digest, self.live.sales.layout and self.live.sales.layout.transactions
                return len(rows), await self.upload(rows, key or (digest if transactions else None), digest.encode())
        self.caller.need("plan", whole=True)
        added = await run_in_threadpool(self.add, source, flags)
        return added.rows, bool(added.batches)

    def add(self, sales: Any, flags: ReadOptions, replacing: bool = False, run: bool = True) -> adding.Added:
        store = self.live.store
        with store.writing(LOCK_SECONDS):
            merge_uploads(store)
            added = adding.keep(
                store, adding.receive(store, sales, store.settings()[1], flags, replacing), self.caller.name
            )
        if run and added.batches and self.caller.may("plan", whole=True):
            queue_run(store, self.caller.name)
        self.live.sync()
        return added

    def declare(self, kind: str, name: str, start: str, end: str | None, pairs: list[tuple[str, str]]) -> adding.Added:
        """An event or a disruption. It counts from the next run on."""
        if not (grid := self.live.sales.current()):
            raise HTTPException(409, "There are no sales yet.")
        labels = grid.reported.labels
        if not len(self.caller.rows(labels, wanted := self.wanted(labels, pairs))):
            raise InputError("no series has those labels.")
        frame = pl.DataFrame({"name": [name or None], "start": [start], "end": [end or start]})
        for label, values in self.caller.narrowed(wanted).items():
            frame = frame.drop(label, strict=False).join(pl.DataFrame({label: sorted({*values})}), how="cross")
        return self.add(None, ReadOptions().model_copy(update={kind: frame}), run=False)

    def override(self, pairs: list[tuple[str, str]], changes: list[OverrideOptions]) -> list[int]:
        view, wanted, rows = self.chosen(pairs)
        if not len(rows):
            raise InputError("no series has those labels.")
        issue, marked = view.issue, self.caller.narrowed(wanted)
        numbers = overrides.add_overrides(self.live.store, marked, issue.shape.calendar, changes, self.caller.name)
        self.live.sync()
        return numbers

    def overrides(self, view: View, rows: Ints | None = None) -> list[Any]:
        """Those that are wholly the caller's, and concern any of these series."""
        labels = view.issue.labels
        own = [each for each in view.overrides if self.caller.owns(labels, each.labels)]
        return [each for each in own if rows is None or np.isin(rows, overrides.members(labels, each.labels)).any()]

    def withdraw(self, number: int) -> str:
        if self.caller.scope and number not in [each.id for each in self.overrides(self.view())]:
            raise self.caller.outside()
        change = overrides.withdraw(self.live.store, number, self.caller.name)
        self.live.sync()
        return change

    def alerts(self) -> list[Alert]:
        """Of an alert for more than its own series, a caller sees only the likely cause."""
        view, alerts, caller = self.live.sync(wait=False), self.live.status.alerts, self.caller
        if not caller.scope:
            return alerts
        seen = []
        for alert in alerts if view else ():
            assert view
            labels = view.issue.labels
            if caller.owns(labels, alert.labels) and alert.labels:
                seen.append(alert)
            elif alert.labels and np.isin(caller.rows(labels, {}), overrides.members(labels, alert.labels)).any():
                finding, cause = (
                    f"some of these are part of a wider alert ({alert.kind})",
                    "A planner for the whole chain can see it.",
                )
                seen.append(
                    Alert(alert.kind, overrides.subject(caller.scope), dict(caller.scope), None, finding, cause)
                )
        return seen

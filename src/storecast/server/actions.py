"""What a caller can do, by the API or by a page, within its role and its scope."""

from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import product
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
from storecast.evaluation.blame import Alert
from storecast.server.access import Caller
from storecast.server.live import Live
from storecast.server.posted import MOST_ROWS, Columns
from storecast.server.sales import rows_from
from storecast.server.view import View
from storecast.tables.frames import read_frame
from storecast.tables.options import ReadOptions
from storecast.tables.spans import Spans, read_spans
from storecast.workspace import adding, overrides, schema
from storecast.workspace.intake import Intake, sales_intake
from storecast.workspace.layout import look
from storecast.workspace.overlaps import refuse_overlap
from storecast.workspace.publishing import queue_run
from storecast.workspace.uploads import Upload, is_known, merge_uploads

LOCK_SECONDS = 30
OF_ANY_FILE = ("date", "target", "sheet", "date_format", "decimal", "encoding")
REUSED = "This Idempotency-Key was used for other rows."
Wanted = dict[str, list[str]]


@dataclass(frozen=True)
class Desk:
    live: Live
    caller: Caller

    def view(self) -> View:
        if not (view := self.live.current()):
            raise HTTPException(404, "No forecast is published yet.")
        return view

    def wanted(self, labels: Labels, pairs: list[tuple[str, str]]) -> Wanted:
        """With names and values as the workspace spells them."""
        wanted: Wanted = {}
        for name, value in pairs:
            label = labels[name if name in (each.name for each in labels.columns) else name.removesuffix("_")]
            alike = [] if value in label.values else [each for each in label.values if look(each) == look(value)]
            wanted.setdefault(label.name, []).append(alike[0] if len(alike) == 1 else value)
        return wanted

    def chosen(self, pairs: list[tuple[str, str]]) -> tuple[View, Wanted, Ints]:
        view = self.view()
        wanted = self.wanted(view.issue.labels, pairs)
        return view, wanted, self.caller.rows(view.issue.labels, wanted)

    async def upload(self, rows: Columns, key: str | None, posted: Any) -> bool:
        """Whether they are new. Transactions add up, so those that come again with no key may be either."""
        live, digest = self.live, None
        if not rows["date"]:
            return True
        assert live.sales.layout
        if key or live.sales.layout.transactions:
            digest = sha256(to_json(posted)).hexdigest()
        stamp = digest and self._stamp("key" if key else "rows", key or digest)
        earlier = await live.inbox.put(
            Upload(
                self.caller.name, to_json(rows | {"sender": self.caller.name}), stamp, digest, bool(stamp and not key)
            )
        )
        if isinstance(earlier, int):
            live.metrics.rows.inc(len(rows["date"]))
        elif not key:
            raise HTTPException(
                409, "These very rows were stored before. If they are new sales, send an Idempotency-Key."
            )
        elif earlier != digest:
            raise HTTPException(409, REUSED)
        return isinstance(earlier, int)

    def read_file(self, source: Any, flags: ReadOptions, further: bool) -> tuple[Intake, Columns]:
        """A file for a workspace that has sales. There are no rows if it is too much for an upload.

        `further` says that any transactions are new, even if their days have some already.
        """
        sales = self.live.sales
        grid, layout, known = sales.current(), sales.layout, sales.form
        assert grid and layout and known  # noqa: PT018
        form, directory = known
        intake, own, read = sales_intake(source, layout, self.live.store.settings()[1], flags, form.span)
        assert intake.rows is not None
        if read.columns != layout.columns or len(intake) > MOST_ROWS or intake.first < form.span[0]:
            if not self.caller.may("plan", whole=True):
                limits = f"at most {MOST_ROWS:,} rows, no new column, and no date before {form.span[0]}"
                raise InputError(f"an upload has {limits}.", "Split it, or ask a planner of the whole chain.")
            return intake, {}
        rows = rows_from(intake.rows, layout)
        directory.admit(rows, self.caller, grid.reported.periods)
        if layout.transactions and not further and not is_known(self.live.store, self._stamp("key", intake.digest)):
            refuse_overlap(grid, own.reported, intake)
        return intake, rows

    async def upload_file(
        self, source: Any, flags: ReadOptions, key: str | None, further: bool = False
    ) -> tuple[int, bool]:
        """The count of its rows, and whether they are new. A first or a large file is a batch, and starts a run."""
        stamp = key and f"{self._stamp('key', key)} {sha256(source.data).hexdigest()}"
        if stamp and (earlier := await run_in_threadpool(self._batch_with, stamp)):
            return earlier.rows, False
        if self.live.sales.form:
            intake, rows = await run_in_threadpool(self.read_file, source, flags, further or bool(key))
            if rows:
                digest, transactions = intake.digest, self.live.sales.layout and self.live.sales.layout.transactions
                return len(rows["date"]), await self.upload(rows, key or (digest if transactions else None), digest)
        self.caller.need("plan", whole=True)
        added = await run_in_threadpool(self.add, source, flags, "add" if key else None, True, stamp)
        return added.rows, bool(added.batches)

    def _batch_with(self, stamp: str) -> Any:
        table, key = schema.batches, stamp.partition(" ")[0]
        batch = self.live.store.database.one(table.select().where(table.c.key.startswith(key), table.c.state == "kept"))
        if batch and batch.key != stamp:
            raise HTTPException(409, REUSED)
        return batch

    def _stamp(self, kind: str, text: str) -> str:
        return sha256(f"{self.caller.id} {kind} {text}".encode()).hexdigest()

    def add(
        self,
        sales: Any,
        flags: ReadOptions,
        overlap: adding.Overlapping = None,
        run: bool = True,
        key: str | None = None,
    ) -> adding.Added:
        store = self.live.store
        with store.writing(LOCK_SECONDS):
            merge_uploads(store)
            added = adding.keep(
                store, adding.receive(store, sales, store.settings()[1], flags, overlap), self.caller.name, key
            )
        if run and added.batches and self.caller.may("plan", whole=True):
            queue_run(store, self.caller.name)
        self.live.sync()
        return added

    def declare(self, kind: str, name: str, start: str, end: str | None, pairs: list[tuple[str, str]]) -> adding.Added:
        """An event or a disruption. It counts from the next run on."""
        if not (grid := self.live.sales.current()):
            raise HTTPException(409, "There are no sales yet.")
        if kind == "events" and not name.strip():
            raise InputError("an event needs a name.", "Events of one name teach each other.")
        labels = grid.reported.labels
        if not len(self.caller.rows(labels, wanted := self.wanted(labels, pairs))):
            raise InputError("no series has those labels.")
        dates = OverrideOptions(start=start, end=end or start)  # which takes only ISO dates
        frame = pl.DataFrame({"start": [dates.start], "end": [dates.end]})
        bare = replace(grid.reported, labels=Labels(len(labels)))  # since a label may be called start
        (span,) = read_spans(bare, read_frame(frame, "the dates", 1), ReadOptions()).listed(bare.labels)
        marked = {label: sorted({*values}) for label, values in self.caller.narrowed(wanted).items()}
        listed = [
            span | {"name": name, "labels": dict(zip(marked, each, strict=True))} for each in product(*marked.values())
        ]
        spans = Spans.of(listed, name or "a declaration", labels)
        return self.add(None, ReadOptions().model_copy(update={kind: spans}), run=False)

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
        view, alerts, caller = self.live.current(), self.live.status.alerts, self.caller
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

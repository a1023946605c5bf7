"""What the service holds in memory, and the threads that keep it current."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from threading import Event, Lock, Thread

import numpy as np

from storecast.core.errors import InputError
from storecast.core.panel import Panel
from storecast.core.threads import limit_threads
from storecast.server.access import Doorkeeper
from storecast.server.inbox import Inbox
from storecast.server.refreshing import Refresher
from storecast.server.runner import Runner
from storecast.server.sales import Sales
from storecast.server.view import View, view_of
from storecast.server.watch import Metrics, log
from storecast.workspace.exporting import export
from storecast.workspace.ledger import panel_from
from storecast.workspace.overrides import standing
from storecast.workspace.status import Status
from storecast.workspace.store import Store

POLL_SECONDS, RETRY_SECONDS = 0.1, 5
MERGE_SECONDS, MERGE_BYTES = 600, 50_000_000  # whichever comes first
LARGE = 2_000_000  # cells


class Live:
    def __init__(self, store: Store) -> None:
        self.store, self.metrics, self.sales, self.runner = store, Metrics(), Sales(store), Runner(store)
        self.door, self.inbox = Doorkeeper(store), Inbox(store, self._stored)
        self.refresher, self._warm = Refresher(store), None
        self.view: View | None = None
        self._shown: tuple[object, ...] = ()  # by the file that the settings name as `out`
        self.status = Status(store)
        self._syncing, self._swapping, self._stopping = Lock(), Lock(), Event()
        self._change, self._ledger = -1, object()
        self._unmerged, self._merged_at = 1, time.monotonic()
        self._threads = [
            Thread(target=self._repeat, args=job, name=f"service-{job[0].__name__}", daemon=True)
            for job in ((self.sync, POLL_SECONDS), (self._refresh, POLL_SECONDS / 2), (self._run, POLL_SECONDS))
        ]

    def start(self) -> None:
        self.sync()
        with suppress(InputError):
            self._refresh()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self.inbox.thread.shutdown()
        self.refresher.close()

    @property
    def large(self) -> bool:
        return bool(self.view and self.view.issue.panel.sales.size > LARGE)

    def current(self) -> View | None:
        """A large chain takes seconds to load, so its readers go on with what there is, while a thread catches up."""
        return self.view if self.large else self.sync()

    def sync(self) -> View | None:
        """Catch up with the workspace, whoever has changed it."""
        if self.store.database.last_change() != self._change:
            with self._syncing:
                self._catch_up()
        return self.view

    def _catch_up(self) -> None:
        store, change = self.store, self.store.database.last_change()
        status, view = Status(store), self.view
        run, batches = status.published, store.batches()
        # The grid has every upload already, so a batch of those is no news to it.
        published = run and (run.id, run.issued_at)
        uploaded = {batch.id for batch in self.sales.batches if batch.uploaded}
        ledger = published, status.latest and status.latest.id, [batch.id for batch in batches if not batch.uploaded]
        if ledger != self._ledger or not uploaded <= {batch.id for batch in batches}:
            self.sales.load(run and run.batch)
            same = view and (view.issue.run.id, view.issue.run.issued_at) == published
            undone = (
                view and view.fits and (status.latest.id != run.id or not uploaded <= {batch.id for batch in batches})
            )
            view = view if same and not undone else run and view_of(store, run, store.known_layout(), self._history)
        else:
            self.sales.batches = batches
        overrides = tuple(standing(store, view.issue.shape.calendar)) if view else ()
        with self._swapping:
            if view and self.view and view.issue is self.view.issue:
                view = self.view  # which may have been refreshed meanwhile
            if view and [each.id for each in view.overrides] != [each.id for each in overrides]:
                view = replace(view, overrides=overrides)
            self.view, self.status, self._change, self._ledger = view, status, change, ledger

    def _history(self, cutoff: str) -> Panel | None:
        if (grid := self.sales.current()) and self.sales.layout:
            with suppress(InputError):
                copy = grid.take(np.arange(len(grid.reported)))
                return panel_from(copy, self.sales.layout, [], self.store.settings()[1], np.datetime64(cutoff))
        return None

    def _stored(self, number: int, rows: bytes) -> None:
        self.sales.arrived.append((number, rows))
        self._unmerged += len(rows)

    def _refresh(self) -> None:
        with self._syncing:
            view, layout, batches = self.view, self.sales.layout, self.sales.batches
            if not view:
                self.sales.current()
                self.sales.touched.clear()
                return
            grid, touched = self.sales.take_touched(view.issue.labels)
        # While a later run is held, or an earlier one restored, the published forecast stays just as it is.
        if not (grid and layout and view.issue.fitted) or self.status.latest.id != view.issue.run.id:
            return
        if not len(touched):
            if self._warm != view.issue.run.id:  # so that the first upload waits for no start
                self._warm = view.issue.run.id
                self.refresher.refreshed(view, np.arange(min(len(view.first), 200)), grid, layout, batches)
            return
        with self.metrics.refreshes.time():
            made = self.refresher.refreshed(view, touched, grid, layout, batches)
        with self._swapping:
            if self.view and self.view.issue is view.issue:
                self.view = replace(made, overrides=self.view.overrides)

    def _run(self) -> None:
        due = self._unmerged > MERGE_BYTES or (self._unmerged and time.monotonic() > self._merged_at + MERGE_SECONDS)
        if due:
            self._unmerged, self._merged_at = 0, time.monotonic()
        self.runner.tick(bool(due))
        if view := self.view:
            shown, self._shown = self._shown, (view.issue.run.issued_at, *(each.id for each in view.overrides))
            if shown and shown != self._shown and (out := self.store.outputs().get("out")):
                export(self.store, view.issue.run, view.issue.run.issued_at).write(out)

    def _repeat(self, work: Callable[[], object], seconds: float) -> None:
        with limit_threads(1):  # the other cores are for the requests and the runs
            pause = seconds
            while not self._stopping.wait(pause):
                start = time.monotonic()
                try:
                    work()
                    pause = max(seconds - (time.monotonic() - start), 0.01)
                except Exception as error:
                    self.metrics.errors.inc()
                    expected = isinstance(error, InputError | OSError)
                    log.error(
                        f"{work.__name__.lstrip('_')} failed",
                        exc_info=not expected,
                        extra={"facts": {"problem": str(error)}},
                    )
                    pause = seconds if work == self._refresh and isinstance(error, InputError) else RETRY_SECONDS

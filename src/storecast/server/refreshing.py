"""New forecasts for the series that uploads have touched, from the published fit, with no full run."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from secrets import token_hex
from threading import Thread
from typing import Any

import numpy as np

from storecast.core.arrays import Ints
from storecast.server.sales import owners
from storecast.server.view import View
from storecast.tables.grid import Grid
from storecast.workspace.database import now
from storecast.workspace.layout import Layout
from storecast.workspace.refits import Job, Refit, refits, refits_on_disk
from storecast.workspace.store import Store

SMALL = 150_000  # cells, up to which all series are updated, so that those touched keep their peers
MOST_FITS = 200  # beyond which a refreshed series is explained by the run's own


class Refresher:
    """A large fit is updated in a process of its own, since in a thread it and the requests would slow each other."""

    def __init__(self, store: Store) -> None:
        self.store, self.folder = store, store.folder.resolve() / "refreshes"
        self.pool: ProcessPoolExecutor | None = None

    def refreshed(self, view: View, touched: Ints, grid: Grid, layout: Layout, batches: list[Any]) -> View:
        issue = view.issue
        assert issue.fitted
        small = issue.fitted.panel.sales.size <= SMALL
        stored = owners(issue.labels, grid.reported.labels)
        part = grid.take(np.flatnonzero(stored >= 0 if small else np.isin(stored, touched)))
        declared = [batch for batch in batches if batch.spans and batch.id <= issue.run.batch]
        job = Job(part, layout, declared, issue.run.settings, issue.shape, touched)
        for refit in refits(issue.fitted, job) if small else self._apart(job, issue.run.id):
            view = _laid_over(view, refit)
        for path in {*self.folder.glob("*")} - {*view.fits.values()}:
            path.unlink()
        return view

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown()
        self.pool = None

    def _apart(self, job: Job, run: int) -> list[Refit]:
        """The fits come back as files, which are opened only if someone asks why."""
        if not self.pool:
            self.folder.mkdir(exist_ok=True)
            self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _begin)
        try:
            return self.pool.submit(
                refits_on_disk, self.store.model_path(run).resolve(), job, self.folder / token_hex(6)
            ).result()
        except BrokenProcessPool:
            self.close()
            raise


def _begin() -> None:
    """A worker ends with the server, however that ends, and not before."""

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=follow, daemon=True).start()


def _laid_over(view: View, refit: Refit) -> View:
    rows, stop, number = refit.rows, refit.first + refit.values.shape[1], max(view.fits, default=0) + 1
    model = np.pad(view.model, ((0, 0), (0, max(stop - view.model.shape[1], 0)), (0, 0)), constant_values=np.nan)
    first, issued_at, fit_of = view.first.copy(), view.issued_at.copy(), view.fit_of.copy()
    model[rows, refit.first : stop], first[rows], fit_of[rows] = refit.values, refit.first, number
    past = model[rows, : refit.first]  # which totals with slower series still need
    model[rows, : refit.first] = np.where(np.isnan(past), refit.sold[..., None], past)
    issued_at[rows], used = now().replace(microsecond=0), np.bincount(fit_of)
    fits = dict([pair for pair in view.fits.items() if used[pair[0]]][1 - MOST_FITS :]) | {number: refit.fitted}
    return replace(view, model=model, first=first, issued_at=issued_at, fits=fits, fit_of=fit_of)

"""Full runs, each in a process of its own, on request or on the schedule."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import datetime
from threading import Thread
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from storecast.core.errors import InputError
from storecast.workspace import schema
from storecast.workspace.database import Busy, now, record, set_fact
from storecast.workspace.publishing import queue_run
from storecast.workspace.store import Store
from storecast.workspace.tidying import tidy
from storecast.workspace.uploads import merge_uploads

NICENESS = 10


class Runner:
    """The queue is in SQL, and a run's process is no part of the server's group, so both outlive a restart."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.supervisor: Thread | None = None

    def tick(self, merge: bool) -> None:
        if self.supervisor and self.supervisor.is_alive():
            return
        self._follow_the_schedule()
        if merge or self.store.latest("queued", "running"):
            with suppress(Busy), self.store.writing(0):  # which also puts a run that died back in the queue
                if queued := self.store.latest("queued"):
                    self.supervisor = Thread(target=self._run, args=[queued.id], daemon=True)
                    self.supervisor.start()
                elif merge:
                    merge_uploads(self.store)
                    tidy(self.store)

    def _run(self, number: int) -> None:
        command = [sys.executable, "-P", "-m", "storecast", "workspace", "run", str(self.store.folder.resolve())]
        with tempfile.TemporaryFile() as errors:  # a pipe would break if the server ended first
            quiet = subprocess.DEVNULL
            with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=errors, process_group=0) as child:
                if hasattr(os, "setpriority"):
                    os.setpriority(os.PRIO_PROCESS, child.pid, max(NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))
            errors.seek(0)
            problem = " ".join(errors.read().decode(errors="replace").rpartition("error: ")[2].split())[-500:]
        if (
            child.returncode > 0
        ):  # one that gave up before it began, as for a mistake in the settings, would do so again
            runs = schema.runs
            failed = runs.update().where(runs.c.id == number, runs.c.state == "queued")
            with self.store.database.transaction() as connection:
                if connection.execute(failed.values(state="failed", doing=problem, finished_at=now())).rowcount:
                    record(connection, "the service", f"Made run {number}, which failed.")

    def _follow_the_schedule(self) -> None:
        """Times that were missed while the service was down make one run."""
        try:
            options, reading = self.store.settings()
        except InputError:  # which a run that is asked for will report
            return
        if not options.schedule or not self.store.layout():
            return
        zone = ZoneInfo(reading.time_zone) if reading.time_zone else None
        moment, last = datetime.now(zone), self.store.database.fact("scheduled")
        if due := last and next_time(options.schedule, datetime.fromtimestamp(last, zone)) <= moment:
            queue_run(self.store, "the schedule")
        if due or not last:
            with self.store.database.transaction() as connection:
                set_fact(connection, "scheduled", moment.timestamp())


def next_time(schedule: str, after: datetime) -> datetime:
    try:
        return next(CronSim(schedule, after))
    except (CronSimError, StopIteration) as error:
        raise InputError(
            f"the schedule {schedule} names no time: {error}.", "Write it as cron does: 0 6 * * MON"
        ) from None

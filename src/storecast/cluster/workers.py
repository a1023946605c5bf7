"""Who does the tasks of a job: this process, or the workers of a Dask cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from secrets import token_hex
from typing import Any, TypeVar, cast

from storecast.core.errors import InputError
from storecast.core.extras import require
from storecast.core.progress import collect
from storecast.core.threads import POOL_SIZES, limit_threads, thread_count

T = TypeVar("T")
LOCAL, LOOPBACK = "local", "127.0.0.1"
CONNECT_SECONDS = 20


@contextmanager
def connected(cluster: str | None, client: Any) -> Iterator[Any]:
    """A Dask client, or None to work in this process. One that the caller brought stays open."""
    if cluster and client:
        raise InputError("cluster and client both say where to run.", "Give one of them.")
    if not cluster:
        if client is not None and not hasattr(client, "scheduler_info"):
            raise InputError(f"client cannot be a {type(client).__name__}.", "Give a dask.distributed.Client.")
        yield client
        return
    require("cluster", "--cluster")
    from distributed import Client

    with ExitStack() as stack:
        where = stack.enter_context(_local_cluster(thread_count())) if cluster == LOCAL else cluster
        try:
            client = stack.enter_context(Client(where, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"no Dask scheduler answers at {cluster}: {error}.",
                "Give an address such as tcp://host:8786, or local.",
            ) from None
        yield client


def _local_cluster(workers: int) -> Any:
    """Whoever reaches a scheduler can run code on it, so it has keys of its own against this machine's other users."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=LOOPBACK,
        security=True,
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        env=dict.fromkeys(POOL_SIZES, "1"),
        silence_logs=logging.CRITICAL,
    )


def run_tasks(client: Any, work: Callable[[Any], T], tasks: Sequence[Any], doing: str) -> list[T]:
    """Their results, in order. The first are begun first. Dask gives the task of a worker that dies to another."""
    if client is None:
        return collect(map(work, tasks), len(tasks), doing)
    from distributed import KilledWorker, as_completed
    from distributed.client import FutureCancelledError

    if not client.nthreads():
        logging.getLogger("storecast").warning("waiting for the cluster to have a worker")
    stem = f"{doing.lower().replace(' ', '_')}-{token_hex(8)}"
    futures = [
        client.submit(_on_a_worker, work, _Opaque(task), key=(stem, number), priority=-number)
        for number, task in enumerate(tasks)
    ]
    try:
        done = collect(((each.key[1], each.result()) for each in as_completed(futures, client.loop)), len(tasks), doing)
    except KilledWorker as error:
        raise MemoryError(
            f"{tasks[cast(Any, error.task)[1]]} killed every worker that tried it, most likely for want of memory.\n"
            "  Choose smaller partitions, or give the workers more."
        ) from None
    except FutureCancelledError as error:
        raise OSError(f"the cluster gave up the job: {error.reason}.") from None
    finally:
        for future in futures:
            future.release()
    return [result for _, result in sorted(done, key=lambda pair: pair[0])]


class _Opaque:
    """Dask would search a tuple or a dataclass for futures, and rebuild it."""

    def __init__(self, task: Any) -> None:
        self.task = task


def _on_a_worker(work: Callable[[Any], T], wrapped: _Opaque) -> T:
    with limit_threads(1):  # each of a worker's threads has a task of its own
        return work(wrapped.task)

"""The budget of threads, set in one place, and the pool that spends it on blocks of series."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from storecast.core.progress import progress

T = TypeVar("T")
_budget: ContextVar[int | None] = ContextVar("threads", default=None)


def cap_libraries(threads: int) -> None:
    """Cap the pools that libraries size once, on import. Only a process that has not yet imported them can."""
    for name in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = str(threads)


@contextmanager
def limit_threads(threads: int | None) -> Iterator[None]:
    with ExitStack() as stack:
        if threads:
            from threadpoolctl import threadpool_limits

            stack.callback(_budget.reset, _budget.set(threads))
            stack.enter_context(threadpool_limits(threads))
        yield


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(_budget.get() or cores, cores)


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map_blocks(work: Callable[[slice], T], count: int, size: int, doing: str = "") -> list[T]:
    """`work` on each block of `count` rows, in order. The blocks do not depend on the threads, so nor do results."""
    parts = blocks(count, size)
    with ExitStack() as stack:
        results: Iterator[T] = map(work, parts)
        if min(len(parts), thread_count()) > 1:
            pool = ThreadPoolExecutor(thread_count())
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(work, parts)
        return list(progress(results, len(parts), doing) if doing else results)

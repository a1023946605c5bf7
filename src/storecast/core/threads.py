"""The budget of threads, set in one place, and the pool that spends it on blocks of series."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from threading import current_thread
from typing import Any, TypeVar

from storecast.core.progress import collect

T = TypeVar("T")
POOL_SIZES = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_WORKER = "storecast"
_budget: ContextVar[int | None] = ContextVar("threads", default=None)


def cap_libraries(threads: int) -> None:
    """Cap the pools that libraries size once, on import. Only a process that has not yet imported them can."""
    for name in POOL_SIZES:
        os.environ[name] = str(threads)


@contextmanager
def limit_threads(threads: int | None) -> Iterator[None]:
    with ExitStack() as stack:
        if threads:
            from threadpoolctl import threadpool_limits

            stack.callback(_budget.reset, _budget.set(threads))
            stack.enter_context(threadpool_limits(threads))
        yield


def one_blas_thread() -> AbstractContextManager[object]:
    """For work in blocks, which have the threads themselves."""
    if current_thread().name.startswith(_WORKER):  # the limit is the process's, and only one thread may set it
        return nullcontext()
    limit: AbstractContextManager[object] = _pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(_budget.get() or cores, cores)


def blocks(count: int, size: int, first: int = 0) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(first, count, size)]


def map_blocks(work: Callable[[slice], T], count: int, size: int, doing: str = "") -> list[T]:
    """`work` on each block of `count` rows, in order. The blocks do not depend on the threads, so nor do results."""
    # The last blocks are smaller, so that no thread is left to finish a large one alone.
    tail = count - min(2 * size, count // 4) if count > 2 * size else count
    parts = blocks(tail, size) + blocks(count, max(size // 3, 1), tail)
    results: Iterator[T] = map(work, parts)
    inside = current_thread().name.startswith(_WORKER)
    if min(len(parts), thread_count()) > 1 and not inside:
        results = _pool(thread_count(), os.getpid()).map(work, parts)
    return collect(results, len(parts), doing) if doing and not inside else list(results)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Kept, since starting threads costs as much as a small job. A forked process needs its own."""
    return ThreadPoolExecutor(threads, _WORKER)

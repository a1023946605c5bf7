"""Whether a job fits in this machine's memory."""

import os
from contextlib import suppress
from pathlib import Path

from storecast.core.errors import InputError
from storecast.core.limits import IN_PARTS, MOST_ROWS

ROW_BYTES, CELL_BYTES = 40, 6  # the least that reading and fitting take for a row, and for each of its cells
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_memory(name: str, rows: int, cells: int) -> None:
    """Beforehand, since a process that runs out is killed with no word."""
    if rows > MOST_ROWS:
        raise InputError(f"{name} has about {rows:,} rows, and the limit is {MOST_ROWS:,} at a time.", IN_PARTS)
    if (needed := ROW_BYTES * rows + CELL_BYTES * cells) > 100e6 and needed > (limit := memory_limit()):
        raise InputError(
            f"{name} has about {rows:,} rows, which need over {needed / 1e9:,.1f} GB of memory, "
            f"and there is {limit / 1e9:,.1f}.",
            IN_PARTS,
        )


def memory_limit() -> float:
    """Of the machine, its container or this process, in bytes."""
    if os.name != "posix":
        return float("inf")
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)

"""How kernels are compiled: once, to a cache on disk, and free of the interpreter's lock."""

import logging
import sys
from collections.abc import Callable
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core import event
from numba.core.dispatcher import Dispatcher

from storecast.core import lanes

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, so that they use vector instructions. NaN keeps its meaning, but not in isfinite
# of a sum, which Numba works out as x - x.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}


@cache
def _stamp(module: str) -> int:
    """A checksum of the modules whose kernels this one imports, since Numba watches only a kernel's own file."""
    imported = (each for each in vars(sys.modules[module]).values() if isinstance(each, Dispatcher))
    homes = sorted({lanes.__name__, *(each.py_func.__module__ for each in imported)} - {module})
    return crc32(b"".join(b"%d" % _stamp(home) + Path(getfile(sys.modules[home])).read_bytes() for home in homes))


def kernel(function: F) -> F:
    function.__qualname__ += f"_{_stamp(function.__module__):x}"
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Numba found no folder that it may write to
        return cast(F, numba.njit(**_OPTIONS)(function))


class _Announcer(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("storecast."):
            self.said = True
            logging.getLogger("storecast").warning("compiling the kernels for this machine; later runs skip this")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]

"""How kernels are compiled: once, to a cache on disk, and free of the interpreter's lock."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, so that they use vector instructions. NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}


# Numba notices a change only in a kernel's own file. Kernels may also call into these, so they go into its name.
_SHARED = crc32(b"".join(Path(__file__).with_name(f"{n}.py").read_bytes() for n in ("lanes", "linear", "robust")))


def kernel(function: F) -> F:
    function.__qualname__ += f"_{_SHARED:x}"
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

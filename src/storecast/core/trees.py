"""Loading LightGBM, which is slow to import and needs an OpenMP runtime."""

import os
from typing import Any

from storecast.core.errors import InputError


def lightgbm() -> Any:
    # Threads that spin while they wait make training a hundred times slower when other work wants the cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            f"LightGBM cannot start, most likely for want of the OpenMP runtime: {error}",
            "Run `apt-get install libgomp1` on Debian or Ubuntu, or `brew install libomp` on macOS.",
        ) from None
    return lightgbm

"""The libraries that only some features need."""

import warnings
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from storecast.core.errors import InputError

EXTRAS = {
    "deep": ("torch", "safetensors"),
    "pretrained": ("torch", "chronos"),
    "baselines": ("statsmodels", "arch", "arviz"),
    "cluster": ("dask", "distributed", "cryptography"),
    "delta": ("deltalake",),
    "s3": ("obstore",),
    "tune": ("optuna", "tomlkit"),
    "server": ("fastapi", "uvicorn", "python_multipart", "prometheus_client", "cronsim"),
    "workspace": ("deltalake", "sqlalchemy", "alembic", "filelock", "urllib3", "optuna", "tomlkit"),
}


def require(extra: str, feature: str) -> None:
    if missing := [name for name in EXTRAS[extra] if find_spec(name) is None]:
        raise InputError(
            f"{feature} needs {' and '.join(missing)}, which the core does not install.",
            f"In storecast's folder, run: pip install '.[{extra}]'",
        )


@cache
def arviz() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # of a version that the extra does not take
        return import_module("arviz")

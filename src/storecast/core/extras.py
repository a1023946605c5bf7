"""The libraries that only some features need."""

from importlib.util import find_spec

from storecast.core.errors import InputError

EXTRAS = {
    "deep": ("torch", "safetensors"),
    "pretrained": ("torch", "chronos"),
    "tune": ("optuna", "tomlkit"),
}


def require(extra: str, feature: str) -> None:
    if missing := [name for name in EXTRAS[extra] if find_spec(name) is None]:
        raise InputError(
            f"{feature} needs {' and '.join(missing)}, which the core does not install.",
            f"In storecast's folder, run: pip install '.[{extra}]'",
        )

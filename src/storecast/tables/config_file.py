"""Writing options to a TOML file, whose comments and other options stay."""

import os
from pathlib import Path
from typing import Any

from storecast.core.atomic import replacing
from storecast.core.errors import InputError
from storecast.core.places import place


def open_config(path: Path) -> Any:
    import tomlkit

    try:
        return tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.", "Mend it, or write to another file.") from None


def write_config(path: Path, options: dict[str, Any], private: bool = False) -> None:
    """A `private` file is for its owner alone."""
    document = open_config(path)
    keys = {key.replace("-", "_").lower(): key for key in document}
    for name, value in options.items():
        if isinstance(value, Path):
            where = place(value)
            value = os.path.relpath(where.resolve(), path.resolve().parent) if isinstance(where, Path) else str(where)
        if isinstance(value, tuple):
            value = value[0] if len(value) == 1 else list(value)
        if opposite := keys.get(f"no_{name}"):
            name, value = opposite, not value
        document[keys.get(name, name.replace("_", "-"))] = value
    with replacing(path) as scratch:
        if private:
            scratch.chmod(0o600)
        scratch.write_text(document.as_string(), "utf-8")

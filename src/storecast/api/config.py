"""storecast.toml: any option, under its flag's name."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from storecast.api.options import VERB_OPTIONS
from storecast.core.errors import InputError, suggest
from storecast.core.places import URL
from storecast.tables.options import ReadOptions

WORKSPACE_FORMAT = 1
STAMPS = ("format", "id")  # of a workspace's file
OUTPUTS = ("out", "report", "predictions")
PATHS = ("future", "versus", "events", "disruptions", "save", "load", "study", "work_dir", *OUTPUTS)


def read_config(path: str | Path | None, wanted: Collection[str]) -> dict[str, Any]:
    """The `wanted` options of a file that may serve several verbs. Its paths count from its own folder.

    Its `out` and `report` are the forecast's, so that a backtest does not overwrite those.
    """
    if path is None:
        return {}
    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.", "Check its name and folder.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}.", 'Write it in UTF-8, with lines like target = "sales"'
        ) from None
    if isinstance(newer := table.get("format"), int) and newer > WORKSPACE_FORMAT:
        raise InputError(
            f"{path} has format {newer}, and this storecast reads up to {WORKSPACE_FORMAT}.", "Upgrade storecast."
        )
    known = [*(name for kind in (ReadOptions, *VERB_OPTIONS) for name in kind.model_fields), *OUTPUTS, *STAMPS]
    options = {}
    for key, value in table.items():
        key, value = (key[3:], not value) if key.replace("_", "-") in ("no-clean", "no-detect") else (key, value)
        if (name := key.replace("-", "_").lower()) not in known:
            raise InputError(
                f"{path} sets {key}, which is no option.", suggest(key, (k.replace("_", "-") for k in known))
            )
        if name in wanted:
            options[name] = str(Path(path).parent / str(value)) if name in PATHS and _is_relative(str(value)) else value
    return options


def _is_relative(name: str) -> bool:
    return name != "-" and not URL.match(name)

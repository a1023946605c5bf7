"""From a verb's arguments to its options and its panel."""

from typing import Any, TypeVar

import numpy as np

from storecast.api.config import read_config
from storecast.api.options import (
    CleanOptions,
)
from storecast.cleaning.scope import large_enough
from storecast.core.atomic import check_destination
from storecast.core.errors import InputError, suggest
from storecast.core.panel import Panel
from storecast.core.settings import Settings
from storecast.tables.options import ReadOptions
from storecast.tables.sources import paths_in

S = TypeVar("S", bound=Settings)


def split_options(kind: type[S], options: dict[str, Any]) -> tuple[S, ReadOptions]:
    names = [*kind.model_fields, *ReadOptions.model_fields, "config"]
    if unknown := next((name for name in options if name not in names), None):
        raise InputError(f"there is no option called {unknown}.", suggest(unknown, names))
    given = {name: value for name, value in options.items() if value is not None}
    given = read_config(given.pop("config", None), names) | given
    own = {name: given.pop(name) for name in kind.model_fields if name in given}
    return kind(**own), ReadOptions(**given)


def check_outputs(sales: Any, reading: ReadOptions, *outputs: Any) -> None:
    for path in filter(None, outputs):
        check_destination(path, paths_in(sales, reading.future, reading.events, reading.disruptions))


def in_scope(panel: Panel, run: CleanOptions) -> Panel:
    if run.min_turnover is None:
        return panel
    kept, notes = large_enough(panel, run.min_turnover)
    return panel.take(np.flatnonzero(kept)).noting(*notes)

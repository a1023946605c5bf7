"""The verb `compare`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from storecast.api.inputs import split_options
from storecast.api.options import CompareOptions
from storecast.core.errors import InputError
from storecast.core.threads import limit_threads
from storecast.evaluation.backtest import AHEAD
from storecast.evaluation.comparison import Comparison
from storecast.results.comparison import ComparisonResult
from storecast.results.tabular import Tabular
from storecast.tables.forecasts import read_rivals
from storecast.tables.reading import panel_of
from storecast.tables.rivals import Rival


def compare(actuals: Any, *forecasts: Any, **options: Any) -> ComparisonResult:
    """Score forecasts against the sales. Each is a file, a data frame or a result, or a mapping of names to those."""
    run, reading = split_options(CompareOptions, options)
    if not (named := _named(forecasts)):
        raise InputError("there is no forecast to compare.", "Give the actual sales, and then each forecast.")
    with limit_threads(run.threads):
        # What lies ahead of the sales, or beside them, has no part in a score.
        unused = ("future", "events", "disruptions")
        reading = type(reading)(**{name: value for name, value in reading.given().items() if name not in unused})
        panel = panel_of(actuals, reading, None)
        labelled = [label.name for label in panel.labels.columns]  # `ahead` is a backtest's, in a shared config
        by = tuple(dict.fromkeys(panel.labels[name].name for name in run.by or () if name != AHEAD or name in labelled))
        rivals: list[Rival] = []
        notes = tuple(note for note in panel.notes if note.kind not in ("unused", "ended_earlier"))
        for name, source in named:
            found, told = read_rivals(
                source.to_polars() if isinstance(source, Tabular) else source, name, panel, reading
            )
            rivals, notes = [*rivals, *found], notes + told
        if len(named) == 1:  # a backtest's models need no file's name before theirs
            rivals = [replace(each, name=each.name.removeprefix(f"{named[0][0]}: ")) for each in rivals]
        comparison = Comparison.of(panel, rivals)
    return ComparisonResult(comparison, by, notes + comparison.notes)


def _named(forecasts: tuple[Any, ...]) -> list[tuple[str, Any]]:
    """A file goes by its name, or by its path if another has that name."""
    pairs: list[tuple[str, Any]] = []
    for each in (one for given in forecasts for one in (given if isinstance(given, list | tuple) else [given])):
        if isinstance(each, Mapping):
            pairs += [(str(name), source) for name, source in each.items()]
        else:
            usual = each.model if isinstance(each, Tabular) and hasattr(each, "model") else f"forecast {len(pairs) + 1}"
            pairs.append((Path(each).name if isinstance(each, str | Path) else usual, each))
    uses = Counter(name for name, _ in pairs)
    pairs = [(str(each) if uses[name] > 1 and isinstance(each, str | Path) else name, each) for name, each in pairs]
    uses = Counter(name for name, _ in pairs)
    return [(f"{name} ({i})" if uses[name] > 1 else name, each) for i, (name, each) in enumerate(pairs, 1)]

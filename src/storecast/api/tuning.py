"""The verb `tune`."""

import time
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from storecast import __version__
from storecast.api.choosing import changed, choose_first
from storecast.api.config import PATHS, read_config
from storecast.api.inputs import in_scope, split_options
from storecast.api.options import ForecastOptions, TuneOptions
from storecast.core.atomic import check_destination
from storecast.core.errors import InputError, suggest
from storecast.core.extras import require
from storecast.core.limits import check_horizon
from storecast.core.notes import Note, counted
from storecast.core.panel import Panel
from storecast.core.places import Place
from storecast.core.settings import Search, written_value
from storecast.core.threads import limit_threads
from storecast.evaluation.stability import Cutoffs, Score, running_scores
from storecast.models.base import Model
from storecast.results.tuning import TuningResult
from storecast.tables.config_file import open_config
from storecast.tables.formats import check_format
from storecast.tables.options import ReadOptions
from storecast.tables.reading import panel_of
from storecast.tables.sources import paths_in

USUAL_TRIALS, MOST_TRIALS = 30, 10_000
JOURNAL_START = b'{"op_code":'


def tune(sales: Any, model: Any = None, out: str | Path | None = None, **options: Any) -> TuningResult:
    """Search the ranges that a model's settings declare. `out` is written at the end, as `write` would."""
    require("tune", "tune")
    from storecast.evaluation.search import Budget, search

    run, reading = split_options(TuneOptions, options | {"model": model if isinstance(model, str) else None})
    deadline = time.monotonic() + 60 * (run.minutes or np.inf)
    present = choose_first(model or run.model, run)
    if not isinstance(present, Model):
        raise InputError(f"{type(present).__name__} has no settings to tune.", "Make it a subclass of storecast.Model.")
    present = present if run.set is not None or not isinstance(model or "", str) else _as_saved(present, out)
    ranges, journal = (
        _ranges(present, run),
        _journal(out and Path(out), run, paths_in(sales, reading.future, reading.events, reading.disruptions)),
    )
    with limit_threads(run.threads):
        panel = in_scope(panel_of(sales, reading, None), run)
        horizon = panel.calendar.facts.horizon if run.horizon is None else run.horizon
        check_horizon(len(panel), horizon)
        cutoffs, notes = Cutoffs.of(panel, horizon, run.windows), list(panel.notes)
        sample = panel.take(np.sort(np.random.default_rng(run.seed).permutation(len(panel))[: run.sample]))

        def scores(changes: dict[str, str]) -> Iterator[Score]:
            return running_scores(changed(present, changes), sample, cutoffs.search, horizon)

        budget = Budget(run.trials or (MOST_TRIALS if run.minutes else USUAL_TRIALS), deadline)
        name = _fingerprint(sample, [__version__, present, ranges, cutoffs, horizon, run.seed])
        attempts, resumed = search(ranges, scores, budget, run.seed, journal, name)
        winner = min(range(len(attempts)), key=lambda i: (attempts[i].pruned, attempts[i].score.loss))
        challenger, check = changed(present, attempts[winner].changes), None
        if attempts[winner].score.beats(attempts[0].score):
            before, after = (
                next(running_scores(each, panel, cutoffs.check, horizon, 1)) for each in (present, challenger)
            )
            check = before, after
    notes += [Note("resumed", f"went on from {counted(resumed, 'trial')} in {journal}")] * bool(resumed)
    notes += [Note("sampled", f"searched on {len(sample):,} of the {len(panel):,} series")] * (len(sample) < len(panel))
    if len(cutoffs.search) < run.windows:
        notes.append(
            Note("few_windows", f"the history has room for {len(cutoffs.search)} of the {run.windows} windows")
        )
    result = TuningResult(
        challenger if check and check[1].beats(check[0]) else present,
        {name: written_value(getattr(present, name)) for name in ranges},
        tuple(attempts),
        winner,
        check,
        panel.calendar.date(cutoffs.check[-1] - 1),
        _for_forecasts(run, reading),
        tuple(notes),
    )
    if out:
        result.write(out)
    if journal and not run.study:
        journal.unlink()
    return result


def _as_saved(model: Model, out: str | Path | None) -> Model:
    """With the settings that the file to be written holds for it, which are then the ones to beat."""
    if not out or Path(out).suffix.lower() != ".toml" or not Path(out).is_file():
        return model
    saved = TuneOptions(**read_config(out, ["model", "set"]))
    settings = dict(assignment.split("=", 1) for assignment in saved.set or () if saved.model == model.name)
    return changed(model, {name: value for name, value in settings.items() if name in type(model).model_fields})


def _ranges(model: Model, run: TuneOptions) -> dict[str, Search]:
    if not (ranges := model.searched()):
        raise InputError(f"{model.name} has no setting to tune.", "`storecast models` shows which have.")
    if unknown := next((name for name in run.only or () if name not in ranges), None):
        raise InputError(f"{model.name} has no range for {unknown}.", suggest(unknown, ranges))
    return {name: each for name, each in ranges.items() if not run.only or name in run.only}


def _journal(out: Any, run: TuneOptions, inputs: list[Place]) -> Path | None:
    """Checks both files before the long work."""
    if out:
        check_destination(out, inputs)
        (open_config if out.suffix.lower() == ".toml" else check_format)(out)
    if not (journal := run.study or (out and out.with_name(f"{out.name}.study"))):
        return None
    check_destination(journal, inputs)
    if out and journal.resolve() == out.resolve():
        raise InputError("two outputs name the same file.", "Give each its own.")
    if journal.exists():
        with journal.open("r+b") as file:
            if not JOURNAL_START.startswith(file.read(len(JOURNAL_START))):
                raise InputError(
                    f"{journal} is not a file of trials, and would be spoilt.", "Name another with --study."
                )
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)  # a kill may have cut the last line short
    return Path(journal)


def _fingerprint(panel: Panel, facts: list[Any]) -> str:
    """Of all that a trial's score depends on, so that a search never goes on from another's."""
    influencers = [each for each in (*panel.influencers, panel.opening, panel.disruptions) if each]
    labels = (*panel.labels.columns, panel.countries)
    digest = sha256(repr([facts, panel.calendar, [each.values for each in labels]]).encode())
    tables = (part for each in influencers for part in (each.table, each.rows))
    for array in (panel.sales, panel.closed, *tables, *(each.codes for each in labels)):
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()


def _for_forecasts(run: TuneOptions, reading: ReadOptions) -> dict[str, Any]:
    """The options under which the settings were found, so that the file can stand alone."""
    own = {name: value for name, value in run.given().items() if name in ForecastOptions.model_fields}
    given = {name: value for name, value in (reading.given() | own).items() if name not in ("threads", "set", "model")}
    files = {name: Path(value) for name, value in given.items() if name in PATHS and isinstance(value, str | Path)}
    files = {name: path for name, path in files.items() if path.is_file() or path.is_dir()}  # and not a pipe
    return dict(sorted(({name: value for name, value in given.items() if name not in PATHS} | files).items()))

"""A run: clean, update or refit, forecast, check, and publish or hold, all or nothing."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import func, select

from storecast.api.fitting import horizon_of
from storecast.api.inputs import in_scope
from storecast.api.options import RunOptions, WorkspaceOptions
from storecast.api.partitions import check_partitioning
from storecast.cluster.settings import Partitioning
from storecast.cluster.workers import connected
from storecast.core.notes import Note, counted
from storecast.core.panel import Panel
from storecast.core.threads import limit_threads
from storecast.evaluation.blame import Alert
from storecast.evaluation.checks import Checks
from storecast.models.base import Model
from storecast.tables.continuing import BESIDE
from storecast.tables.options import ReadOptions
from storecast.workspace import adding, schema
from storecast.workspace.alerts import raise_alerts, send_alerts
from storecast.workspace.checking import checked
from storecast.workspace.database import now, record, set_fact
from storecast.workspace.fitting import Fit, Lineage, configured_model, fitted_for, fitter, identity, model_in_use
from storecast.workspace.issued import Shape, values_of, write_checks, write_values
from storecast.workspace.layout import Layout
from storecast.workspace.ledger import current_grid, panel_from
from storecast.workspace.publishing import publish
from storecast.workspace.scoring import score_issued
from storecast.workspace.store import Store
from storecast.workspace.tidying import tidy
from storecast.workspace.uploads import merge_uploads

PRIVATE = ("webhook", "database")
SHAPING = {"country", "absent", "start", "step", "week_dates", "horizon", "min_turnover", "partition_by"}


@dataclass(frozen=True, eq=False)
class Inputs:
    store: Store
    options: WorkspaceOptions
    reading: ReadOptions
    layout: Layout
    batches: list[Any]
    panel: Panel
    horizon: int
    configured: Model
    by: str
    replay: bool  # of a date before that of the published run, which it leaves as it is
    fit: Fit


def run(store: Store, by: str, asked: RunOptions, client: Any, prepare: Callable[[], None]) -> tuple[int, list[Note]]:
    """The number of the last run that it made, since a challenger that wins has one of its own, and what to tell."""
    options, reading = store.settings()
    options, cutoff = (
        options.model_copy(update=asked.model_dump(include={*Partitioning.model_fields}, exclude_unset=True)),
        asked.cutoff,
    )
    with store.writing(), limit_threads(options.threads), ExitStack() as stack:
        try:
            with _running(store, by, bool(options.webhook), not cutoff) as number:
                prepare()
                merge_uploads(store)
                if options.cluster or client:
                    check_partitioning(options)
                workers = stack.enter_context(connected(None if client else options.cluster, client))
                inputs = _gathered(store, options, reading, by, cutoff, fitter(store, options, workers))
                model = model_in_use(store, inputs.configured)
                checks, lineage = _issue(inputs, number, model, asked.refit)
            quarter = max(inputs.panel.calendar.year_lag // 4, 1)
            if (
                checks.failed
                and not inputs.replay
                and inputs.panel.periods >= (lineage.challenged or -quarter) + quarter
            ):
                number = _challenged(inputs, number, model, checks, lineage)
        finally:
            told = [*send_alerts(store, options.webhook), *tidy(store)]
    if inputs.replay:
        told.append(Note("replay", f"run {number} replays a past date, so it is neither published nor scored"))
    return number, [*(Note(**note | {"examples": tuple(note["examples"])}) for note in store.run(number).notes), *told]


@contextmanager
def _running(store: Store, by: str, webhook: bool, as_asked: bool) -> Iterator[int]:
    """An ordinary run is `as_asked` by whoever queued one, and takes that one's place."""
    runs, started = schema.runs, {"state": "running", "doing": "reading"}
    if queued := as_asked and store.latest("queued"):
        store.database.write(runs.update().where(runs.c.id == queued.id).values(tries=queued.tries + 1, **started))
    number = queued.id if queued else store.database.insert(runs, at=now(), by=by, **started)
    try:
        for table in (store.forecasts, store.totals, store.checks) if queued and queued.tries else ():
            table.delete([number])
        yield number
    except Exception as error:
        problem, _, remedy = (part.strip() for part in (str(error) or type(error).__name__).partition("\n"))
        with suppress(OSError), store.database.transaction() as connection:  # or else the next writer marks it
            failed = {"state": "failed", "doing": f"{problem} {remedy}".strip(), "finished_at": now()}
            if connection.execute(
                runs.update().where(runs.c.id == number, runs.c.state == "running").values(failed)
            ).rowcount:
                alert = Alert(
                    "failed", f"run {number}", {}, None, problem.rstrip("."), remedy or "Nothing was published."
                )
                raise_alerts(connection, number, [alert], [], webhook)
                record(connection, by, f"Made run {number}, which failed.")
        raise


def _progress(store: Store, number: int, doing: str) -> None:
    store.database.write(schema.runs.update().where(schema.runs.c.id == number).values(doing=doing))


def _gathered(
    store: Store, options: WorkspaceOptions, reading: ReadOptions, by: str, cutoff: str | None, fit: Fit
) -> Inputs:
    if beside := {name: source for name in BESIDE if (source := getattr(reading, name))}:  # which may have changed
        adding.keep(store, adding.receive(store, None, reading, ReadOptions(**beside)), by)
    configured, layout, batches = configured_model(options), store.known_layout(), store.batches()
    grid, asked, cutoff = current_grid(store, layout, batches, writer=True), cutoff, cutoff or options.cutoff
    panel = in_scope(panel_from(grid, layout, batches, reading, np.datetime64(cutoff) if cutoff else None), options)
    for grouping in (*options.groupings(), options.partition_by or ()):
        panel.labels.grouped(grouping)
    table, last = schema.overrides, panel.calendar.date(panel.periods - 1)
    others = table.select().where(
        table.c.withdrawn_at.is_(None), table.c.last > last, table.c.step != panel.calendar.step
    )
    if lapsed := len(store.database.all(others)):
        panel = panel.noting(
            Note(
                "lapsed",
                f"{counted(lapsed, 'override')} for another step cannot apply to {panel.calendar.step}s",
                lapsed,
            )
        )
    replay = bool(asked and (published := store.published()) and last < published.cutoff)
    return Inputs(
        store, options, reading, layout, batches, panel, horizon_of(panel, options), configured, by, replay, fit
    )


def _challenged(inputs: Inputs, number: int, model: Model, checks: Checks, lineage: Lineage) -> int:
    from storecast.workspace.challenge import challenge

    store, runs = inputs.store, schema.runs
    winner, verdict = challenge(model, inputs.panel, inputs.horizon, inputs.options)
    if not winner:
        lost = lineage.model_copy(update={"challenged": inputs.panel.periods}).model_dump()
        notes = [*store.run(number).notes, asdict(Note("challenge", verdict))]
        store.database.write(runs.update().where(runs.c.id == number).values(fit=lost, notes=notes))
        return number
    finding = f"run {number} had a historical WAPE of {checks.overall:.0%}, over the limit of {checks.limit:.0%}"
    alert = Alert(
        "replaced", "the model", {}, checks.overall, finding, f"Its settings are the likely cause: {verdict}."
    )
    with _running(store, inputs.by, bool(inputs.options.webhook), False) as number:
        _issue(inputs, number, winner, True, alert)
    return number


def _issue(
    inputs: Inputs, number: int, model: Model, refit: bool, promotion: Alert | None = None
) -> tuple[Checks, Lineage]:
    """Nothing that it writes counts until the one commit at its end."""
    store, options, layout, base = inputs.store, inputs.options, inputs.layout, inputs.store.published()
    _progress(store, number, "fitting")
    fitted, lineage = fitted_for(
        store, model, inputs.panel, inputs.horizon, _lineage(inputs, model), None if refit else base, inputs.fit
    )
    panel = fitted.panel
    shape = Shape(
        calendar=panel.calendar.starting_at(panel.periods),
        periods=panel.periods,
        horizon=inputs.horizon,
        series=len(panel),
        keys=tuple(key.name for key in panel.labels.keys),
        attributes=tuple(attribute.name for attribute in panel.labels.attributes),
        quantiles=options.quantiles,
        totals=options.totals or (),
        per=options.per,
    )
    store.model_path(number).parent.mkdir(exist_ok=True)
    with ThreadPoolExecutor(1) as disk:
        saving = disk.submit(fitted.save, store.model_path(number))
        _progress(store, number, "forecasting")
        result = fitted.forecast(quantiles=options.quantiles).totalled(options)
        series = result.origin.forecast
        write_values(
            store.forecasts, number, series.labels, series.dates, values_of(series, shape.levels), shape, layout
        )
        if shape.totals or shape.per:
            rows = slice(0 if shape.per else len(panel), None)
            sums = values_of(result, shape.levels)[rows]
            write_values(store.totals, number, result.labels.take(rows), result.dates, sums, shape, layout)
        _progress(store, number, "checking")
        checks = checked(store, layout, fitted, series.mean, base, options.threshold)
        scored = None if inputs.replay else score_issued(store, fitted, layout)
        write_checks(store, number, panel.labels, checks, layout)
        saving.result()

    held, runs, last = checks.failed and base is not None, schema.runs, store.latest()
    settings = options.model_dump(mode="json", exclude={*PRIVATE}, exclude_unset=True)
    facts = {
        "state": "replay" if inputs.replay else "held" if held else "passed",
        "doing": None,
        "finished_at": now(),
        "batch": inputs.batches[-1].id,
        "settings": settings | inputs.reading.model_dump(mode="json", exclude_unset=True),
        "model": model.name,
        "fit": lineage.model_dump(),
        "cutoff": panel.calendar.date(panel.periods - 1),
        "shape": shape.model_dump(mode="json"),
        "historical_wape": None if np.isnan(checks.overall) else checks.overall,
        "wape_limit": checks.limit,
        "notes": [asdict(replace(note, count=int(note.count))) for note in result.notes],
    }
    known = store.database.all(schema.alerts.select().where(schema.alerts.c.run == last.id)) if last else []
    news = held and last and last.state != "held"
    with store.database.transaction() as connection:
        connection.execute(runs.update().where(runs.c.id == number).values(facts))
        if not scored:
            record(connection, inputs.by, f"Made run {number}, a replay.")
            return checks, lineage
        alerts = [*filter(None, [promotion]), *checks.alerts]
        raise_alerts(connection, number, alerts, [] if news else known, bool(options.webhook))
        scored.save(connection)
        if promotion:
            set_fact(connection, "promoted", lineage.model_dump(include={"configured", "settings"}))
        if not held:
            publish(connection, number)
        record(connection, store.run(number).by, f"Made run {number}, which was {'held' if held else 'published'}.")
    return checks, lineage


def _lineage(inputs: Inputs, model: Model) -> Lineage:
    batches, last = schema.batches, inputs.store.latest()
    lineage = Lineage(
        configured=identity(inputs.configured),
        settings=model.assignments(),
        data=inputs.reading.model_dump(mode="json", include=SHAPING)
        | inputs.options.model_dump(mode="json", include=SHAPING),
        periods=inputs.panel.periods,
        batches=[batch.id for batch in inputs.batches if batch.spans],
        removed=inputs.store.database.one(select(func.count()).where(batches.c.state == "removed"))[0],
    )
    same = last and (last.fit["configured"], last.fit["settings"]) == (lineage.configured, lineage.settings)
    return lineage.model_copy(update={"challenged": last.fit["challenged"]}) if same else lineage

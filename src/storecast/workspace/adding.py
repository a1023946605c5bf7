"""Adding batches of sales, plans, events and disruptions, and taking one back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from storecast.core.errors import InputError
from storecast.core.merging import rows_in
from storecast.core.notes import Note, counted
from storecast.core.panel import Panel
from storecast.tables.continuing import BESIDE
from storecast.tables.files import name_of
from storecast.tables.grid import Grid
from storecast.tables.options import ReadOptions
from storecast.workspace import schema
from storecast.workspace.database import now, record, set_fact
from storecast.workspace.intake import Intake, plans_intake, sales_intake, spans_intake
from storecast.workspace.layout import Layout
from storecast.workspace.ledger import current_grid, keep_copy
from storecast.workspace.rows import with_rows
from storecast.workspace.store import Store

FEWEST_REPEATED = 3


class Repeated(InputError):
    """Transactions that are stored already."""


@dataclass(frozen=True)
class Added:
    batches: tuple[int, ...]
    rows: int
    lines: tuple[str, ...]
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        return "\n".join(self.lines)


@dataclass(frozen=True, eq=False)
class Delivery:
    """What one `add` brings, read and checked, with nothing stored yet."""

    intakes: list[Intake]
    layout: Layout
    grid: Grid | None  # with all of it, if that has been needed
    notes: tuple[Note, ...]


def receive(
    store: Store | None,
    sales: Any,
    reading: ReadOptions,
    flags: ReadOptions,
    replacing: bool,
    cutoff: str | None = None,
) -> Delivery:
    layout, kept = (store.layout(), store.batches()) if store else (None, [])
    beside = {name: source for name in BESIDE if (source := getattr(flags, name)) is not None}
    flags = ReadOptions(**{name: value for name, value in flags.given().items() if name not in BESIDE})
    sold = [batch for batch in kept if batch.kind == "sales"]
    if sales is None and not (beside and sold):
        raise InputError("there is nothing to add." if sold else "no sales are given.", "Name a file of sales.")
    intakes, grid, notes = [], None, list[Note]()
    if store and layout and sold and (beside or layout.transactions):
        grid = current_grid(store, layout, kept)
    if sales is not None:
        latest = max((batch.last for batch in sold), default=None)
        intake, own, layout = sales_intake(sales, layout, reading, flags, latest, replacing, cutoff)
        intakes.append(intake)
        if all(batch.digest != intake.digest for batch in kept) and (grid or not sold):
            if grid and layout.transactions and not replacing:
                notes += overlap(grid.reported, own.reported, intake.name)
            grid = with_rows(grid, intake.rows, layout)  # type: ignore[arg-type]
    assert layout
    spelling = ReadOptions(time_zone=reading.time_zone, encoding=flags.encoding, decimal=flags.decimal)
    for option, source in beside.items():
        assert grid
        known = grid.reported.until(int(np.flatnonzero(~np.isnan(np.fmax.reduce(grid.reported.sales, axis=0)))[-1]) + 1)
        if option == "future":
            intake, layout = plans_intake(source, name_of(source), known, layout, spelling)
            grid = with_rows(grid, intake.rows, layout)  # type: ignore[arg-type]
        else:
            earlier = [span for batch in kept if batch.kind == option for span in batch.spans]
            intake = spans_intake(option, source, name_of(source), known, earlier, spelling)
        intakes.append(intake)
    return Delivery(intakes, layout, grid if not sold else None, tuple(notes))


def keep(store: Store, delivery: Delivery, by: str) -> Added:
    """The rows go to disk first, and one SQL commit then makes all of them count. The caller is the writer."""
    batches, kept, numbers, lines = schema.batches, store.batches(), [], []
    for intake in delivery.intakes:
        # A plan that was replaced by another may be meant again.
        rivals = [batch for batch in kept if batch.kind == intake.kind][-1 if intake.kind == "plans" else 0 :]
        if twin := next((batch for batch in rivals if batch.digest == intake.digest), None):
            lines.append(f"{intake.name} is there already, as batch {twin.id}. Nothing has changed.")
        elif not len(intake):
            lines.append(f"{intake.name} has no new {intake.kind}. Nothing has changed.")
        else:
            facts = {name: getattr(intake, name) for name in ("kind", "name", "digest", "first", "last", "spans")}
            numbers.append(store.database.insert(batches, state="writing", rows=len(intake), at=now(), by=by, **facts))
            if intake.rows is not None:
                store.sales.append(numbers[-1], intake.rows)
            span = intake.first if intake.first == intake.last else f"{intake.first} to {intake.last}"
            lines.append(
                f"Batch {numbers[-1]}: {counted(len(intake), 'row')} of {intake.kind}, {span}, from {intake.name}."
            )
    if numbers:
        with store.database.transaction() as connection:
            connection.execute(batches.update().where(batches.c.id.in_(numbers)).values(state="kept"))
            set_fact(connection, "layout", delivery.layout.model_dump(mode="json"))
            for line in (line for line in lines if line.startswith("Batch")):
                record(connection, by, f"Added b{line[1:]}")
        if delivery.grid:
            keep_copy(store, delivery.grid, store.batches("sales", "plans"))
    notes = (*(note for intake in delivery.intakes for note in intake.notes), *delivery.notes)
    return Added(tuple(numbers), sum(map(len, delivery.intakes)), tuple(lines), notes if numbers else ())


def remove(store: Store, number: int, by: str) -> str:
    """What the batch replaced counts again."""
    batches, kept = schema.batches, store.batches()
    if not (batch := next((each for each in kept if each.id == number), None)):
        raise InputError(f"there is no batch {number}.", "`storecast workspace status DIR --table batches` lists them.")
    layout, rest = store.known_layout(), [each for each in kept if each is not batch]
    if batch.kind in ("sales", "plans"):
        sold = any(each.kind == "sales" for each in rest)
        keys = current_grid(store, layout, rest, writer=True).reported.labels.keys if sold else ()
        layout = layout.model_copy(update={"keys": dict.fromkeys(layout.keys, ()) | {k.name: k.values for k in keys}})
    change = f"Removed batch {number}: {counted(batch.rows, 'row')} of {batch.kind} from {batch.name}."
    with store.database.transaction() as connection:
        connection.execute(batches.update().where(batches.c.id == number).values(state="removed"))
        set_fact(connection, "layout", layout.model_dump(mode="json"))
        record(connection, by, change)
    return change


def overlap(stored: Panel, new: Panel, name: str) -> list[Note]:
    """Transactions add up, so an export that goes back over stored days would count those twice."""
    offset, rows = int(stored.calendar.positions(new.calendar.dates(0, 1))[0]), rows_in(stored.labels, new.labels)
    periods = np.arange(max(-offset, 0), min(stored.periods - offset, new.periods))
    before, after = (
        np.where(rows[:, None] >= 0, stored.sales[rows[:, None], periods + offset], np.nan),
        new.sales[:, periods],
    )
    same = np.isclose(before, after, rtol=1e-9, atol=0).sum(axis=0)
    again = (same > 0) & (same >= 0.9 * (~np.isnan(after)).sum(axis=0))
    if same[again].sum() >= FEWEST_REPEATED:
        raise Repeated(
            f"{name} repeats the stored sales of {counted(int(again.sum()), new.calendar.step)}, from "
            f"{new.calendar.date(int(periods[again][0]))}. Its rows are transactions, so those would count twice.",
            "Give --replace to put its sums in the place of the stored ones, or export only what is new.",
        )
    if not len(both := periods[~np.isnan(before + after).all(axis=0)]):
        return []
    message = f"{name} adds to sales that were stored before; to replace those, remove it and add it with --replace"
    return [Note("adds_up", message, len(both), tuple(new.calendar.date(int(period)) for period in both[:3]))]

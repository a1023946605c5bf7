"""Adding batches of sales, plans, events and disruptions, and taking one back."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from storecast.core.errors import InputError
from storecast.core.notes import Note, counted
from storecast.tables.continuing import BESIDE
from storecast.tables.grid import Grid
from storecast.tables.options import ReadOptions
from storecast.tables.sources import name_of
from storecast.tables.spans import Spans
from storecast.workspace import schema
from storecast.workspace.database import now, record, set_fact
from storecast.workspace.intake import Intake, plans_intake, sales_intake, spans_intake
from storecast.workspace.layout import Layout
from storecast.workspace.ledger import current_grid, keep_copy
from storecast.workspace.overlaps import refuse_overlap, with_cleared
from storecast.workspace.rows import with_rows
from storecast.workspace.store import Store

Overlapping: TypeAlias = Literal["add", "replace"] | None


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


def receive(
    store: Store | None,
    sales: Any,
    reading: ReadOptions,
    flags: ReadOptions,
    overlap: Overlapping = None,
    cutoff: str | None = None,
) -> Delivery:
    layout, kept = (store.layout(), store.batches()) if store else (None, [])
    beside = {name: source for name in BESIDE if (source := getattr(flags, name)) is not None}
    flags = ReadOptions(**{name: value for name, value in flags.given().items() if name not in BESIDE})
    sold = [batch for batch in kept if batch.kind == "sales"]
    if sales is None and not (beside and sold):
        raise InputError("there is nothing to add." if sold else "no sales are given.", "Name a file of sales.")
    intakes, grid = [], None
    if store and layout and sold and (beside or layout.transactions):
        grid = current_grid(store, layout, kept)
    if sales is not None:
        span = (min(batch.first for batch in sold), max(batch.last for batch in sold)) if sold else None
        intake, own, layout = sales_intake(sales, layout, reading, flags, span, overlap == "replace", cutoff)
        if all(batch.digest != intake.digest for batch in kept) and (grid or not sold):
            if grid and layout.transactions and overlap is None:
                refuse_overlap(grid, own.reported, intake)
            elif grid and layout.transactions and overlap == "replace":
                intake = with_cleared(grid, own.reported, intake, layout)
            grid = with_rows(grid, intake.rows, layout) if beside or not sold else None  # type: ignore[arg-type]
        intakes.append(intake)
    assert layout
    spelling = ReadOptions(time_zone=reading.time_zone, encoding=flags.encoding, decimal=flags.decimal)
    for option, source in beside.items():
        assert grid
        known = grid.reported.until(int(np.flatnonzero(~np.isnan(np.fmax.reduce(grid.reported.sales, axis=0)))[-1]) + 1)
        if option == "future":
            intake, layout = plans_intake(source, name_of(source), known, layout, spelling)
            grid = grid if intake.rows is None else with_rows(grid, intake.rows, layout)
        else:
            earlier = [span for batch in kept if batch.kind == option for span in batch.spans]
            name = source.table.name if isinstance(source, Spans) else name_of(source)
            intake = spans_intake(option, source, name, known, earlier, spelling)
        intakes.append(intake)
    return Delivery(intakes, layout, grid if not sold else None)


def keep(store: Store, delivery: Delivery, by: str, key: str | None = None) -> Added:
    """The rows go to disk first, and one SQL commit then makes all of them count. The caller is the writer."""
    batches, kept, numbers, lines = schema.batches, store.batches(), list[int](), []
    for intake in delivery.intakes:
        rivals = [batch for batch in kept if batch.kind == intake.kind]
        if intake.kind == "plans":  # one that other plans or sales may have replaced can be meant again
            rivals = [batch for batch in kept if batch.kind in ("sales", "plans")][-1:] * (not numbers)
        if twin := next((batch for batch in rivals if batch.digest == intake.digest), None):
            lines.append(f"{intake.name} is there already, as batch {twin.id}. Nothing has changed.")
        elif not len(intake):
            lines.append(f"{intake.name} has no new {intake.kind}. Nothing has changed.")
        else:
            facts = {name: getattr(intake, name) for name in ("kind", "name", "digest", "first", "last", "spans")}
            numbers.append(
                store.database.insert(batches, state="writing", rows=len(intake), at=now(), by=by, key=key, **facts)
            )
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
    notes = tuple(note for intake in delivery.intakes if numbers or not len(intake) for note in intake.notes)
    return Added(tuple(numbers), sum(map(len, delivery.intakes)), tuple(lines), notes)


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
        connection.execute(schema.uploads.delete().where(schema.uploads.c.batch == number))  # which may now come again
        set_fact(connection, "layout", layout.model_dump(mode="json"))
        record(connection, by, change)
    return change

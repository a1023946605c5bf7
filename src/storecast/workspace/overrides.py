"""A planner's overrides, which lie over whichever forecast is published."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from storecast.api.options import OverrideOptions
from storecast.core.arrays import Dates, Floats, Ints, divide, known_mean
from storecast.core.calendar import Calendar
from storecast.core.errors import InputError
from storecast.core.labels import Labels
from storecast.core.limits import MOST_HORIZON
from storecast.core.notes import figure
from storecast.workspace import schema
from storecast.workspace.database import now, record
from storecast.workspace.store import Store


def add_overrides(
    store: Store, labels: Mapping[str, list[str]], calendar: Calendar, changes: list[OverrideOptions], by: str
) -> list[int]:
    """All or none. `calendar` is that of the published horizon."""
    rows, numbers = [_row(calendar, each) | {"labels": dict(labels), "at": now(), "by": by} for each in changes], []
    with store.database.transaction() as connection:
        for row in rows:
            made = connection.execute(schema.overrides.insert().values(row).returning(schema.overrides)).one()
            record(connection, by, f"Added override {made.id}: {described(made)}. {made.reason}", made.labels)
            numbers.append(made.id)
    return numbers


def _row(calendar: Calendar, given: OverrideOptions) -> dict[str, Any]:
    if (given.value is None) == (given.scale is None):
        raise InputError("an override either sets the forecast or scales it.", "Give one of --value and --scale.")
    if not given.start or not (given.reason or "").strip():
        raise InputError(
            "an override needs its dates and a reason.", "Give --start, --reason, and --end for several dates."
        )
    end = np.datetime64(given.end or given.start)
    ends = np.datetime64(given.start), (end + 1).astype("M8[us]") - 1 if end.dtype == "M8[D]" else end
    first, last = (int(calendar.positions(np.array([each]))[0]) for each in ends)
    if last < first or last < 0 or last >= MOST_HORIZON:
        problem = "end before they start" if last < first else "are past" if last < 0 else "are too far ahead"
        raise InputError(f"the override's dates {problem}.", f"The published forecast starts on {calendar.date(0)}.")
    dates = {"first": calendar.date(max(first, 0)), "last": calendar.date(last), "step": calendar.step}
    return dates | {"value": given.value, "scale": given.scale, "reason": given.reason}


def withdraw(store: Store, number: int, by: str) -> str:
    if not (found := next((each for each in standing(store) if each.id == number), None)):
        raise InputError(f"there is no override {number}.", "`storecast workspace status` lists them.")
    change, overrides = f"Withdrew override {number}: {described(found)}.", schema.overrides
    with store.database.transaction() as connection:
        connection.execute(overrides.update().where(overrides.c.id == number).values(withdrawn_at=now()))
        record(connection, by, change, found.labels)
    return change


def standing(store: Store, calendar: Calendar | None = None) -> list[Any]:
    """Those that have not been withdrawn, oldest first: all, or those for the periods of this calendar."""
    table = schema.overrides
    within = (table.c.last >= calendar.date(0), table.c.step == calendar.step) if calendar else ()
    return store.database.all(table.select().where(table.c.withdrawn_at.is_(None), *within).order_by(table.c.id))


def described(override: Any) -> str:
    change = f"scaled by {override.scale:g}" if override.value is None else f"set to {figure(override.value)}"
    span = f"on {override.first}" if override.first == override.last else f"from {override.first} to {override.last}"
    each = f" each {override.step}" * (override.value is not None and override.first != override.last)
    return f"{subject(override.labels)} {change}{each} {span}"


def subject(labels: Mapping[str, list[str]]) -> str:
    return " / ".join(f"{name} {', '.join(values)}" for name, values in labels.items()) or "all series"


def members(labels: Labels, wanted: Mapping[str, list[str]]) -> Ints:
    """The series with these labels, which may be none: series come and go."""
    by_name, rows = {label.name: label for label in labels.columns}, np.arange(len(labels))
    for name, values in wanted.items():
        if not (label := by_name.get(name)):
            return rows[:0]
        rows = rows[np.isin(label.codes[rows], [label.values.index(each) for each in values if each in label.values])]
    return rows


def cells_of(override: Any, labels: Labels, dates: Dates) -> tuple[Ints, Ints]:
    within = (dates >= np.datetime64(override.first)) & (dates <= np.datetime64(override.last))
    return members(labels, override.labels if within.any() else {"": []}), np.flatnonzero(within)


def overridden(values: Floats, overrides: list[Any], labels: Labels, dates: Dates) -> Floats:
    """The (series, dates, mean and quantiles) after each override in turn. A total is shared out as the forecast is."""
    changed = values.copy() if overrides else values
    for override in overrides:
        rows, periods = cells_of(override, labels, dates)
        if not len(rows):
            continue
        cells = np.ix_(rows, periods)
        mean = changed[cells][..., 0]
        if override.value is None:
            wanted = mean * override.scale
        else:
            # Where all are closed, the other dates give the shares, as they do for a series whose horizon has ended.
            usual = known_mean(np.abs(values[rows, :, 0]), 0)[:, None] + 1e-300
            level = divide(np.nansum(np.abs(mean), axis=0), (usual * (mean == mean)).sum(axis=0), 0)
            weights = np.where(level > 0, np.where(mean == mean, np.abs(mean), usual * level), usual)
            wanted = override.value * divide(weights, weights.sum(axis=0)) + 0 * mean
            if (open_ := np.nansum(np.abs(mean), axis=0) > 0).any() and override.first != override.last:
                wanted *= open_  # a range of dates opens none that is closed
        changed[cells] = moved(changed[cells], wanted)
    return changed


def moved(values: Floats, mean: Floats) -> Floats:
    """With this mean, and the quantiles in proportion."""
    factors = divide(mean, values[..., 0], -1)[..., None]
    result = np.where(factors >= 0, values * factors, values + (mean - values[..., 0])[..., None])
    result[..., 0] = mean
    return result

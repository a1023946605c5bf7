"""Bringing a later file's labels and dates into line with those that the workspace has."""

import re
from dataclasses import replace

import numpy as np

from storecast.core.arrays import Dates, Ints
from storecast.core.calendar import Calendar
from storecast.core.errors import InputError
from storecast.core.labels import Label
from storecast.core.notes import counted
from storecast.tables.log import Log
from storecast.tables.sales import SalesRows
from storecast.tables.spacing import MOSTLY, positions_on
from storecast.tables.spellings import spell
from storecast.tables.stacking import FILE
from storecast.workspace.layout import Layout, look
from storecast.workspace.ledger import present_period
from storecast.workspace.rows import check_size

FAR_DAYS, FAR_PERIODS = 120, 3  # from the other sales, from which a few dates are taken for mistyped
EARLIEST_ZONE = "Etc/GMT-14"
LASTS = {"week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}


def with_known_labels(rows: SalesRows, layout: Layout, log: Log) -> SalesRows:
    if [layout.named(key.name) for key in rows.labels.keys] != list(layout.keys):
        wanted = ", ".join(layout.keys) or "none"
        raise InputError(
            f"{rows.table.name} does not have the workspace's keys, which are {wanted}.", "Export it as before."
        )

    def known_as(label: Label) -> Label:
        name = layout.named(label.name)
        known = layout.values(name)
        if changes := _respelt(label, known):
            log.note(
                "respelt",
                f"some values of {name} are taken for known ones",
                [f"{a} for {b}" for a, b in changes.items()],
            )
            label = Label.of(name, [changes.get(value, value) for value in label.texts()])
        if known and (new := sorted({*label.values} - {*known, ""})):
            log.note("new_key", f"{name} has {counted(len(new), 'new value')}", new)
        return label

    keys, attributes = (tuple(map(known_as, part)) for part in (rows.labels.keys, rows.labels.attributes))
    return replace(rows, labels=replace(rows.labels, keys=keys, attributes=attributes))


def _respelt(label: Label, known: tuple[str, ...]) -> dict[str, str]:
    """The known value that each new one stands for. A file that is named for its store may have a date after that."""
    if not (new := {*label.values} - {*known}):
        return {}
    meant: dict[str, list[str]] = {}
    for value in {*known} - {*label.values}:
        meant.setdefault(look(value), []).append(value)
    changes = {}
    for value in sorted(new):
        stems = (value[: cut.start()] for cut in reversed(list(re.finditer(r"[\W_]", value))) if label.name == FILE)
        # Of two new values with one look, only the first can be the known one.
        if alike := next((each for each in map(look, (value, *stems)) if len(meant.get(each, ())) == 1), None):
            changes[value] = meant.pop(alike)[0]
    return changes


def on_the_calendar(rows: SalesRows, layout: Layout, span: tuple[str, str] | None) -> tuple[SalesRows, Calendar]:
    """`span` has the first and the last date of the stored sales."""
    rows = replace(rows, dates=replace(rows.dates, moments=_as_dated(rows, layout.calendar)))
    moments, codes = rows.dates.moments, rows.dates.codes
    sold = np.bincount(codes, ~np.isnan(rows.values), len(moments)).astype(np.int64)
    some = np.flatnonzero(sold)
    wrong, problem = off_the_calendar(moments, sold + 1, layout)
    if not len(wrong) and span and len(some):
        wrong, problem = astray(moments[some], layout.calendar, *span)
        wrong = some[wrong]
    if not len(wrong) and not layout.transactions:
        wrong, problem = _of_another_year(rows, sold), "differs from that of the other rows only in its year"
    if len(wrong):
        row = int(np.isin(codes, wrong).argmax())
        raise InputError(f"{_placed(rows, row)} {problem}.", "Correct the date, or export the sales as before.")
    return rows, layout.calendar.starting_at(int(positions_on(layout.calendar, moments).min()))


def _as_dated(rows: SalesRows, calendar: Calendar) -> Dates:
    """A period that is named, as in Feb 2026 or 2026-W11, takes the workspace's date for it."""
    moments = rows.dates.moments
    if calendar.step not in LASTS or not all(
        (each := spell(str(text))) and each.lasts == LASTS[calendar.step] for text in rows.dates.texts
    ):
        return moments
    positions = positions_on(calendar, moments + np.timedelta64(3, "D"))  # the middle of a week that Monday names
    dates: Dates = calendar.dates(int(positions.min()), int(positions.max()) + 1)[positions - positions.min()]
    return dates.astype(moments.dtype)


def off_the_calendar(moments: Dates, weights: Ints, layout: Layout) -> tuple[Ints, str]:
    """Which of these distinct moments are, and what to say. A few may be off by days, as for a holiday."""
    calendar, positions = layout.calendar, positions_on(layout.calendar, moments)
    check_size(1, int(max(positions.max(), 0) - min(positions.min(), 0)))
    if calendar.step not in LASTS:
        return positions[:0], ""
    dates = calendar.dates(int(positions.min()), int(positions.max()) + 1)[positions - positions.min()]
    apart = np.abs(moments.astype("M8[D]") - dates).astype(np.int64)
    loose = layout.loosely_dated or weights[apart == 0].sum() >= MOSTLY * weights.sum()
    return np.flatnonzero(
        apart > 3 * loose
    ), f"is not one of the workspace's {calendar.step}s, which are dated like {calendar.date(0)}"


def astray(moments: Dates, calendar: Calendar, first: str, last: str) -> tuple[Ints, str]:
    """The few dates, if any, that lie far from the stored sales. A shop that was shut comes back with more."""
    for end, way in ((last, 1), (first, -1)):
        beyond = way * (moments.astype("M8[D]") - np.datetime64(end, "D")).astype(np.int64)
        days = np.unique(np.append(beyond[beyond > 0], 0))
        gaps = np.diff(days) > max(FAR_DAYS, FAR_PERIODS * calendar.facts.days)
        if gaps.any() and len(days) - (gap := gaps.argmax()) <= 4 and (gap or days[1] > 330):
            return np.flatnonzero(
                beyond > days[gap]
            ), f"lies far from the other sales, which run from {first} to {last}"
    return np.zeros(0, np.int64), ""


def _of_another_year(rows: SalesRows, sold: Ints) -> Ints:
    """In a file of one date: a few rows with the same day and month, for series that lack the date itself."""
    days = [text[4:] for text in np.datetime_as_string(rows.dates.moments[: 4 * (len(sold) <= 4)]).tolist()]
    if not days or sold[main := int(sold.argmax())] < 0.75 * sold.sum():
        return sold[:0]
    dated = rows.series[rows.dates.codes == main]
    twins = (code for code, day in enumerate(days) if code != main and day == days[main] and sold[code])
    return np.array(
        [code for code in twins if not np.isin(rows.series[rows.dates.codes == code], dated).any()], np.int64
    )


def refuse_the_future(rows: SalesRows, calendar: Calendar, time_zone: str | None) -> None:
    ahead = positions_on(calendar, rows.dates.moments) > present_period(calendar, time_zone or EARLIEST_ZONE)
    if ahead.any() and (sold := ahead[rows.dates.codes] & ~np.isnan(rows.values)).any():
        raise InputError(
            f"{_placed(rows, int(sold.argmax()))} is in the future, yet has sales.",
            "Correct the date, or leave the sales empty if the row is a plan.",
        )


def _placed(rows: SalesRows, row: int) -> str:
    return f"{rows.table.place(row)}: the date {rows.dates.texts[int(rows.dates.codes[row])]}"

"""The page of a series or a total: its chart, its overrides, its record, its reasons and a what-if."""

import math
from typing import Any

import numpy as np
from fastapi import APIRouter, HTTPException, Response

from storecast.api.options import OverrideOptions
from storecast.core.arrays import Ints
from storecast.core.calendar import written
from storecast.core.errors import InputError
from storecast.report.blocks import Aside, Section, Table, amount, percent
from storecast.report.history import window
from storecast.report.reasons import total_reasons
from storecast.server.pages.browse import splitting
from storecast.server.pages.frame import Planner, Reader, Visit, link
from storecast.server.pages.outlook import Outlook, remembered
from storecast.server.pages.typed import typed_number
from storecast.server.pages.what_if import levers, what_if
from storecast.server.view import View
from storecast.tables.absence import shop_label
from storecast.workspace.overrides import described, subject

MOST_DATES = 400
EXPLAINED_CELLS = 40_000
router = APIRouter()


@router.get("/series")
def series(visit: Reader) -> Response:
    return _page(visit)


@router.post("/series/overrides")
def save(visit: Planner) -> Response:
    """Each date with a number gets an override. Percentages scale."""
    try:
        typed = {name[3:]: text for name in visit.form if name.startswith("on-") and (text := visit.field(name))}
        if not typed:
            raise InputError("Type a number for at least one date.")
        changes = [
            OverrideOptions(start=date, reason=visit.field("reason"), **_change(text)) for date, text in typed.items()
        ]
        visit.override(visit.pairs, changes)
    except InputError as error:
        return _page(visit, 422, str(error))
    return visit.done(link("/series", visit.chosen(visit.pairs)[1]) + "#dates", "The override is saved.")


@router.post("/series/withdraw")
def withdraw(visit: Planner) -> Response:
    said = visit.withdraw(int(typed_number(visit.field("number"))))
    return visit.done(link("/series", visit.chosen(visit.pairs)[1]) + "#dates", said)


def _change(text: str) -> dict[str, Any]:
    if text.endswith("%"):
        if text[0] not in "+-−":
            raise InputError(f"{text} could be a share or a change.", f"Write +{text} or -{text}.")
        return {"scale": 1 + typed_number(text[:-1]) / 100}
    if text[0] == "+":
        raise InputError(
            f"{text} could be a forecast or a change.", "Write the forecast itself, or a change such as +10%."
        )
    return {"value": typed_number(text)}


def _page(visit: Visit, status: int = 200, problem: str = "") -> Response:
    view, wanted, rows = visit.chosen(visit.pairs)
    if not len(rows):
        raise HTTPException(404, f"There is no forecast for {subject(wanted)}.")
    outlook, labels, fit = Outlook(view, rows), view.issue.labels, view.fit_for(rows)
    dates = [*map(written, view.dates[outlook.window][:MOST_DATES])]
    columns = (outlook.mean, *outlook.ranges[:-1].T, outlook.last_year, outlook.model)
    shared = {
        each.name: each.values[each.codes[rows[0]]]
        for each in labels.columns
        if (each.codes[rows] == each.codes[rows[0]]).all()
    }
    shop = shop_label(labels)
    return visit.page(
        "series.html",
        status,
        title=labels.describe(int(rows[0])) or "All series"
        if len(rows) == 1
        else subject(visit.caller.narrowed(wanted)),
        wanted=wanted,
        count=len(rows),
        within={
            name: value for name, value in shared.items() if wanted != {name: [value]} and len(labels[name].values) > 1
        },
        parts=[label.name for label in splitting(labels, rows)],
        staffed=len(rows) > 1 and shop and shop.name in shared,
        outlook=[Section("", [outlook.tiles(), outlook.chart(earlier=True)])],
        table=list(zip(dates, *(each.tolist() for each in columns), strict=False)),
        overridden=not np.allclose(outlook.mean, outlook.model),
        overrides=[(each.id, described(each), each.reason, each.by) for each in visit.overrides(view, rows)[::-1][:50]],
        problem=problem,
        typed=visit.field,
        asked=visit.asked,
        levers=levers(fit[0]) if fit else [],
        outcome=_outcome(visit, outlook, dates) if visit.asked("what") else None,
        rest=[_record(outlook), *_reasons(view, rows)],
    )


def _record(outlook: Outlook) -> Section:
    rows = [
        [
            each.cutoff,
            str(len(each.by_date)),
            amount(each.forecast),
            amount(each.sold),
            percent(each.forecast / each.sold - 1, True),
            percent(each.error / each.sold),
        ]
        for each in outlook.records[::-1]
    ]
    header = ["Made after", "Dates since", "Forecast", "Sold", "Off in all", "Error by series and date"]
    return Section("Past forecasts", [Table(header, rows) if rows else Aside("No sales have come in for one yet.")])


def _reasons(view: View, rows: Ints) -> list[Section]:
    if not (fit := view.fit_for(rows)):
        return [
            Section("Why this forecast?", [Aside("The model of this run has been pruned. The next run will say why.")])
        ]
    (fitted, own), most = fit, max(EXPLAINED_CELLS // view.issue.panel.periods, 10)

    def explained() -> list[Section]:
        some = fitted.take(np.random.default_rng(0).permutation(own)[:most])
        why, *rest = total_reasons(some.explain().explanation, window(some.panel, some.horizon))
        if len(own) <= most:
            return [why, *rest]
        return [Section(why.title, [Aside(f"From a random sample of {most:,} series."), *why.blocks])]

    return remembered(view.issue, ("why", fitted is view.issue.fitted or int(view.fit_of[rows[0]])), rows, explained)


def _outcome(visit: Visit, outlook: Outlook, dates: list[str]) -> dict[str, Any]:
    name, first, last, fit = (
        visit.asked("what"),
        visit.asked("from"),
        visit.asked("to"),
        outlook.view.fit_for(outlook.rows),
    )
    try:
        if not fit or first not in dates or last not in dates or last < first:
            raise InputError("Choose dates of the forecast, the first before the last.")
        text, shift = (
            visit.asked("value"),
            outlook.window.start - (fit[0].panel.periods - outlook.view.issue.shape.periods),
        )
        categorical = any(each.name == name and each.categories for each in levers(fit[0]))
        value = text if categorical else typed_number(text.removesuffix("%"))
        own = slice(dates.index(first), dates.index(last) + 1)
        change, notes = what_if(*fit, name, slice(own.start + shift, own.stop + shift), value, text.endswith("%"))
    except InputError as error:
        return {"problem": str(error)}
    before = float(outlook.model[own].sum())
    return {
        "problem": "",
        "before": before,
        "after": before * (1 + change),
        "change": change,
        "notes": notes,
        "same": math.isclose(change, 0, abs_tol=1e-9),
    }

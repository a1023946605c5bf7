"""Drilling down by any key or attribute, with a search and a heat map of the checks."""

from typing import Any, NamedTuple

import numpy as np
from fastapi import APIRouter, Response

from storecast.core.arrays import Ints, divide, sum_rows
from storecast.core.labels import Label, Labels
from storecast.evaluation.historical import group_limits
from storecast.evaluation.metrics import averages
from storecast.server.pages.frame import Reader, link
from storecast.server.pages.outlook import like_for_like
from storecast.server.view import View
from storecast.workspace.overrides import subject

PAGE, HEATED, WARM = 50, 48, 0.7
router = APIRouter()


class Group(NamedTuple):
    label: str
    value: str
    link: str
    series: int
    forecast: float
    change: float
    wape: float
    heat: float  # its historical WAPE over its limit

    @property
    def shade(self) -> str:
        return "unknown" if np.isnan(self.heat) else "hot" if self.heat > 1 else "warm" if self.heat > WARM else "calm"


def splitting(labels: Labels, rows: Ints) -> list[Label]:
    """The labels by which these series differ, the widest first."""
    counts = [(np.count_nonzero(np.bincount(label.codes[rows])), label) for label in labels.columns]
    return [label for count, label in sorted(counts, key=lambda pair: pair[0]) if count > 1]


@router.get("/browse")
def browse(visit: Reader) -> Response:
    (view, wanted, rows), words = visit.chosen(visit.pairs), visit.asked("q").casefold().split()
    labels = view.issue.labels
    choices = splitting(labels, rows)
    if words:
        found = {label.name: _matches(label, rows, words) for label in labels.columns}
        # Words that each fit another label, as in "paris ski", name what they have in common.
        parts = [
            [(label, codes) for label in labels.columns if len(codes := _matches(label, rows, [word]))]
            for word in words
        ]
        if len(words) > 1 and all(parts) and not any(map(len, found.values())):
            named = {label.name: [label.values[code] for code in codes[:PAGE]] for (label, codes), *_ in parts}
            return visit.done(link("/browse", wanted | named))
        listed = [(labels[name], codes) for name, codes in found.items()]
    elif not choices:
        return visit.done(link("/series", wanted))
    else:
        by = next((label for label in choices if label.name == visit.asked("by")), choices[0])
        listed = [(by, np.unique(by.codes[rows]))]
    groups = sorted(
        (row for label, codes in listed if len(codes) for row in _figures(view, rows, label, codes)),
        key=lambda row: -row[3],
    )
    page = min(max(int(asked), 1), -(-len(groups) // PAGE) or 1) if (asked := visit.asked("page")).isdecimal() else 1

    def made(label: str, value: str, *figures: Any) -> Group:
        return Group(label, value, link("/series", wanted | {label: [value]}), *figures)

    return visit.page(
        "browse.html",
        title=subject(wanted) if wanted else "Browse",
        wanted=wanted,
        query=visit.asked("q"),
        by="" if words else listed[0][0].name,
        choices=[label.name for label in choices],
        groups=[made(*row) for row in groups[(page - 1) * PAGE : page * PAGE]],
        heated=[
            made(*row)
            for row in sorted((row for row in groups if row[-1] == row[-1]), key=lambda row: -row[-1])[:HEATED]
        ],
        count=len(groups),
        page=page,
        more=page * PAGE < len(groups),
        shape=view.issue.shape,
    )


def _matches(label: Label, rows: Ints, words: list[str]) -> Ints:
    """The label's own name may be one of the words, as in "store 7"."""
    words = [word for word in words if word != label.name.casefold()] or words
    held = np.flatnonzero(np.bincount(label.codes[rows])).tolist()
    return np.array([code for code in held if all(word in label.values[code].casefold() for word in words)], np.int64)


def _figures(view: View, rows: Ints, label: Label, codes: Ints) -> list[tuple[Any, ...]]:
    issue, count = view.issue, len(label.values)
    rows = rows[np.isin(label.codes[rows], codes)]
    groups, wapes = label.codes[rows], issue.wapes[rows]
    first = np.full(count, len(view.dates))  # each group's window is as on its own page
    np.minimum.at(first, groups, view.first[rows])
    within = (ahead := np.arange(len(view.dates)) - first[:, None]) >= 0
    within &= ahead < issue.shape.horizon
    sums = (sum_rows(each, groups, count) for each in (view.means[rows], *like_for_like(view, rows)))
    total, forecast, before = (each.sum(axis=1, where=within[:, : each.shape[1]]) for each in sums)
    now, usual = (averages(each + 0 * wapes, groups, count) for each in (wapes, issue.usual[rows]))
    heat = now / group_limits(usual, np.bincount(groups, ~np.isnan(wapes), count) * 1.0)
    columns = (np.bincount(groups, minlength=count), total, divide(forecast, before.clip(0)) - 1, now, heat)
    return [
        (label.name, label.values[code], *row)
        for code, *row in zip(codes.tolist(), *(each[codes].tolist() for each in columns), strict=True)
    ]

"""What the search box finds: a few figures for every series, and a page for as many as there is room for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.labels import Labels

MOST_LISTED = 100_000
ROOM = 2_200_000  # for the values in the charts of all pages
MOST_PAGES, PAGES_OF_MANY = 4_000, 500
PAGE_VALUES = 700  # that a page's text is worth


@dataclass(frozen=True, eq=False)
class Catalogue:
    labels: Labels  # of the whole panel
    rows: Ints  # the series that the report is about
    size: Floats  # (rows,), by which the largest are chosen
    amounts: dict[str, Floats]  # each (rows,)
    percents: dict[str, Floats]
    hint: str  # how to get the page of a series that has none
    changes: dict[str, Floats] = field(default_factory=dict)  # percents with a sign
    periods: dict[str, Floats] = field(default_factory=dict)  # the forecast of each coming week, or longer period

    def detailed(self, first: Sequence[int], values: int) -> Ints:
        """The rows that get a page with this many values: all, or else these positions and then the largest."""
        room = max(ROOM // (values + PAGE_VALUES), len(first), 1)
        return self.rows if len(self.rows) <= min(room, MOST_PAGES) else self._leading(first, min(room, PAGES_OF_MANY))

    def index(self, detailed: Ints) -> dict[str, Any]:
        rows = self._leading(np.flatnonzero(np.isin(self.rows, detailed)).tolist(), MOST_LISTED)
        at, labels = np.searchsorted(self.rows, rows), self.labels.take(rows)
        columns = []
        for label in labels.columns:
            held, codes = np.unique(label.codes, return_inverse=True)
            columns.append({"name": label.name, "values": [label.values[i] for i in held], "codes": codes.tolist()})
        figures = {"amounts": self.amounts, "percents": self.percents | self.changes, "periods": self.periods}
        listed = {
            kind: [(name, values[at], name in self.changes) for name, values in named.items()]
            for kind, named in figures.items()
        }
        return {"rows": rows.tolist(), "keys": len(labels.keys), "labels": columns, "size": self.size[at], **listed}

    def scope(self, detailed: Ints) -> str:
        if len(detailed) == len(self.rows):
            return (
                f"This report holds {'its one' if len(detailed) == 1 else f'all {len(detailed):,}'} series in detail."
            )
        listed = "every other one" if len(self.rows) <= MOST_LISTED else f"the {MOST_LISTED:,} largest"
        return (
            f"This report holds {len(detailed):,} of the {len(self.rows):,} series in detail: those that need a look, "
            f"and the largest. The search also finds the main figures of {listed}. {self.hint}"
        )

    def _leading(self, first: Sequence[int], count: int) -> Ints:
        merit = np.nan_to_num(np.abs(self.size))
        merit[list(first)] = np.inf
        return self.rows[np.sort(np.argsort(-merit, kind="stable")[:count])]

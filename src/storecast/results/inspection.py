"""How a file was read, and what is wrong with its sales."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from storecast.cleaning.stockouts import likely_stockouts
from storecast.core.arrays import last_true
from storecast.core.notes import Note, counted
from storecast.results.tabular import Tabular, date_column, frame_of, label_column
from storecast.tables.reading import Reading

COUNTS = {
    "gaps": "unknown periods",
    "zeros": "zeros",
    "negatives": "negative values",
    "repeats": "repeated rows",
    "stockouts": "zeros in runs that look like nothing to sell",
}


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(Tabular):
    """A row for each series."""

    reading: Reading

    def __repr__(self) -> str:
        return "\n".join([*self.summary(), *map(str, self.notes)])

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.reading.panel.notes

    def blocks(self) -> Iterator[pl.DataFrame]:
        yield frame_of([label_column(label) for label in self.reading.panel.labels.columns], list(self._facts))

    def summary(self) -> list[str]:
        panel, facts = self.reading.panel, self._facts
        lines = [f"{counted(self.reading.rows, 'row')}: {counted(len(panel), 'series')} over {panel.span}"]
        flags = {
            "short": "with under a year of sales",
            "late": "that began after the first date",
            "stopped": f"with nothing sold in the last {counted(self._lately, panel.calendar.step)}",
        }
        for name, what in (COUNTS | flags).items():
            rows = np.flatnonzero(facts[name].to_numpy())
            found = (
                f"{facts[name].sum():,} {what} in {len(rows):,} series"
                if name in COUNTS
                else f"{len(rows):,} series {what}"
            )
            examples = tuple(panel.labels.describe(int(row)) for row in rows[:2] if panel.labels.keys)
            lines.append(f"{name}: {Note(name, found, len(rows), examples) if len(rows) else 'none'}")
        if len(cells := np.argwhere(likely_stockouts(panel))):
            row, period = cells[0]
            first = f"{panel.labels.describe(row)} from {panel.calendar.date(period)}".strip()
            lines.append(f"--stockout takes a column that marks such runs, as that of {first}")
        return lines

    @property
    def _lately(self) -> int:
        panel = self.reading.panel
        return min(max(round(panel.calendar.periods_a_year / 4), 2), panel.periods)

    @cached_property
    def _facts(self) -> pl.DataFrame:
        panel = self.reading.panel
        known, dates = ~np.isnan(panel.sales), panel.calendar.dates(0, panel.periods)
        first, last = known.argmax(axis=1), last_true(known)
        inside = (np.arange(panel.periods) >= first[:, None]) & (np.arange(panel.periods) <= last[:, None])
        never = pl.Series(last < 0)
        return pl.DataFrame(
            {
                "first": date_column("first", dates[first]).set(never, None),
                "last": date_column("last", dates[last]).set(never, None),
                "periods": known.sum(axis=1),
                "total": np.nansum(panel.sales, axis=1),
                "closed": panel.closed.sum(axis=1),
                "gaps": (inside & ~known & ~panel.closed).sum(axis=1),
                "zeros": (panel.sales == 0).sum(axis=1),
                "negatives": (panel.sales < 0).sum(axis=1),
                "repeats": [self.reading.repeats.get(keys, 0) for keys in panel.labels.identities()],
                "stockouts": likely_stockouts(panel).sum(axis=1),
                "short": last + 1 - first < np.floor(max(panel.calendar.periods_a_year, 2)),
                "late": (known | panel.closed).argmax(axis=1) > 0,
                "stopped": ~(np.abs(panel.sales[:, -self._lately :]) > 0).any(axis=1),
            }
        )

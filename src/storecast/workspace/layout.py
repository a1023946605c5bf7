"""What a workspace knows of its sales from their first file, and what their columns are called in its tables."""

import re
import unicodedata
from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl
from pydantic import BaseModel

from storecast.core.calendar import Calendar
from storecast.core.influencers import Influencer
from storecast.core.labels import Label, Labels
from storecast.core.panel import Panel, Source
from storecast.tables.grid import Grid
from storecast.tables.options import ReadOptions
from storecast.tables.table import plain_name

OWN = r"batch|run|kind|date|sales|lines|last_hour|sender|open|stockout|forecast|level|historical_wape|usual|p[\d_]+"

LEVEL_COLUMN = "\0level"  # a name for the label of totals that no user's column has


class Layout(BaseModel, frozen=True):
    calendar: Calendar  # of the rows themselves, whatever step is forecast
    source: Source
    transactions: bool
    keys: dict[str, tuple[str, ...]]  # each with the values that it has had
    parts: tuple[str, ...]
    loosely_dated: bool  # whether its months are dated by working days
    attributes: dict[str, tuple[str, ...]] = {}  # likewise with their values
    influencers: dict[str, bool] = {}  # and whether each is a category
    observed: tuple[str, ...] = ()
    open: str = ""
    stockout: str = ""
    country: str = ""  # the attribute that holds it
    columns: dict[str, str] = {}  # from the user's name to one that every reader of Delta tables takes

    @classmethod
    def of(cls, grid: Grid, absent: str, loosely_dated: bool) -> "Layout":
        panel, keys = grid.reported, {key.name: key.values for key in grid.reported.labels.keys}
        source, transactions = replace(panel.source, absent=absent), grid.lines is not None
        return cls(
            calendar=panel.calendar,
            source=source,
            transactions=transactions,
            keys=keys,
            parts=grid.parts,
            loosely_dated=loosely_dated,
        )

    def named(self, name: str) -> str:
        """As the first file to have this column spelt it."""
        known = (*self.keys, *self.columns, self.open, self.stockout)
        return name if name in known else next((each for each in known if plain_name(each) == plain_name(name)), name)

    def values(self, label: str) -> tuple[str, ...]:
        return self.keys.get(label) or self.attributes.get(label, ())

    def meant(self, key: str, value: str) -> str:
        """The one known value that this looks like, or else itself."""
        known = self.values(key)
        alike = [] if value in known else [each for each in known if look(each) == look(value)]
        return alike[0] if len(alike) == 1 else value

    def extended(self, panel: Panel) -> "Layout":
        """With any columns and values that these sales are the first to have."""
        keys, attributes = (
            known | {label.name: tuple(sorted({*known.get(label.name, ()), *label.values})) for label in labels}
            for known, labels in ((self.keys, panel.labels.keys), (self.attributes, panel.labels.attributes))
        )
        influencers = {each.name: each.kind == "category" for each in panel.influencers}
        new = [each for each in panel.influencers if each.name not in self.influencers]
        columns = dict(self.columns)
        for name in (*keys, *attributes, *influencers):
            stored = re.sub(r"\W", "_", name)
            while name not in columns:
                if re.fullmatch(OWN, stored.lower()) or stored.lower() in map(str.lower, columns.values()):
                    stored += "_" if not re.fullmatch(r"p[\d_]+", stored.lower()) else "x"
                else:
                    columns[name] = stored
        targets = tuple(dict.fromkeys(self.source.target + panel.source.target * self.source.open_ended))
        changes = {
            "keys": keys,
            "attributes": attributes,
            "influencers": self.influencers | influencers,
            "observed": (*self.observed, *(each.name for each in new if each.observed)),
            "source": replace(
                self.source, marked=tuple(dict.fromkeys(self.source.marked + panel.source.marked)), target=targets
            ),
            "open": self.open or (panel.opening.name if panel.opening else ""),
            "stockout": self.stockout or (panel.sold_out.name if panel.sold_out else ""),
            "country": self.country or panel.countries.name,
            "columns": columns,
        }
        return self.model_copy(update=changes)

    def like(self, reading: ReadOptions) -> Panel:
        """A blank panel, for later files to be read like. It has the columns that the settings add too."""
        codes = np.zeros(1, np.int32)

        def column(name: str) -> Influencer:
            table = np.zeros((int(name in self.influencers), 1), np.float32)
            kind = "category" if self.influencers.get(name) else "number"
            return Influencer(name, kind, table, codes, observed=name in (*self.observed, *observed))  # type: ignore[arg-type]

        def names(known: tuple[str, ...], added: tuple[str, ...] | None) -> list[str]:
            return list(dict.fromkeys([*known, *map(self.named, added or ())]))

        observed, opening, stockout = (
            names((), reading.observed),
            reading.open or self.open,
            reading.stockout or self.stockout,
        )
        keys = tuple(Label(name, values, codes) for name, values in self.keys.items())
        return Panel(
            self.calendar,
            Labels(
                1, keys, tuple(Label(name, (), codes) for name in names(tuple(self.attributes), reading.attributes))
            ),
            np.zeros((1, 1)),
            np.zeros((1, 1), bool),
            tuple(map(column, names(tuple(self.influencers), (*(reading.influencers or ()), *observed)))),
            column(opening) if opening else None,
            Label(self.country, (), codes) if self.country else None,
            source=self.source,
            sold_out=column(stockout) if stockout else None,
        )

    def column(self, label: Label, repeats: int = 1) -> pl.Series:
        values = pl.Series(
            "level" if label.name == LEVEL_COLUMN else self.columns[label.name], label.values, pl.Enum(label.values)
        )
        return values.gather(np.tile(label.codes, repeats))


@lru_cache(2**16)
def look(value: str) -> str:
    """The same in any case, and without the zeros that a spreadsheet drops."""
    return re.sub(r"^0+(?=\d+$)", "", " ".join(unicodedata.normalize("NFC", value).casefold().split()))

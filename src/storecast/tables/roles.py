"""Which column is the date, the sales, a key or an attribute."""

from dataclasses import dataclass

from storecast.core.errors import InputError
from storecast.tables.numbers import is_numeric
from storecast.tables.options import ReadOptions
from storecast.tables.table import Table


@dataclass(frozen=True)
class Roles:
    date: str
    target: str
    keys: tuple[str, ...]
    attributes: tuple[str, ...]


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    date, target = (table.column(name).name for name in (options.date or "date", options.target or "sales"))
    attributes = tuple(table.column(name).name for name in options.attributes or ())
    taken = {date, target, *attributes, *(options.influencers or ()), options.open, options.country}
    keys = options.keys
    if keys is None:
        keys = tuple(name for name in table.frame.columns if name not in taken and not is_numeric(table, name))
    named = [table.column(name).name for name in (date, target, *keys, *attributes, *(options.influencers or ()))]
    if twice := next((name for name in named if named.count(name) > 1), None):
        raise InputError(f"the column {twice} is given two roles.", "Name it in one option only.")
    return Roles(date, target, tuple(table.column(name).name for name in keys), attributes)

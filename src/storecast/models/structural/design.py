"""The columns that all series on a calendar share: trend, seasons and public holidays."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from storecast.core.arrays import Dates, Floats, Ints
from storecast.core.calendar import Calendar, weekdays
from storecast.core.panel import Panel
from storecast.core.steps import DAYS_A_YEAR, Step
from storecast.models.pulses import DAILY_PULSES, THE_DAY, WEEKLY_PULSES, holiday_pulses

YEARLY_HARMONICS: dict[Step, int] = {"hour": 8, "day": 16, "week": 26, "month": 6, "quarter": 2, "year": 0}
MONTHLY_HARMONICS: dict[Step, int] = {"day": 6, "week": 2}  # paydays
PLAIN_HARMONICS = 30


class Block(IntEnum):
    """Columns whose effects share a prior."""

    LINE = 0
    YEAR = 1
    MONTH = 2
    WEEK = 3
    DAY = 4
    HOLIDAYS = 5


@dataclass(frozen=True)
class Column:
    name: str
    block: Block
    values: Floats
    order: int = 1  # of a harmonic


@dataclass(frozen=True, eq=False)
class Design:
    """A matrix for each country. Its columns are the level and the slope, then the effects, then the change points."""

    matrix: Floats  # (countries, periods + horizon, columns)
    country_of: Ints  # (series,)
    names: tuple[tuple[str, ...], ...]  # (countries, columns before the change points)
    block: Ints  # (columns before the change points,)
    order: Floats  # likewise
    knots: Floats  # (change points,), in periods
    periods: int

    @property
    def fixed(self) -> int:
        return len(self.block)


def build_design(panel: Panel, horizon: int, changepoints: int, harmonics: int | None, plain: bool) -> Design:
    periods = panel.periods
    # Time is 0 now and -1 at the start. A change point bends the line before it, so level and slope are today's.
    time = (np.arange(periods + horizon) - (periods - 1)) / periods
    knots = np.linspace(0, periods - 1, min(changepoints, periods // 2) + 2)[1:-1]
    hinges = np.maximum(knots - np.arange(periods + horizon)[:, None], 0) / periods
    line = [Column("level", Block.LINE, np.ones_like(time)), Column("slope", Block.LINE, time)]
    dated, country_of = dated_columns(panel, 0, horizon, harmonics, plain)
    padding = Column("", Block.HOLIDAYS, np.zeros_like(time))
    columns = [line + own + [padding] * (max(map(len, dated)) - len(own)) for own in dated]
    return Design(
        np.stack([np.column_stack([*(column.values for column in each), hinges]) for each in columns]),
        country_of,
        tuple(tuple(column.name for column in each) for each in columns),
        np.array([column.block for column in columns[0]], np.int64),
        np.array([column.order for column in columns[0]], np.float64),
        knots,
        periods,
    )


def dated_columns(
    panel: Panel, first: int, horizon: int, harmonics: int | None, plain: bool
) -> tuple[list[list[Column]], Ints]:
    """The seasons and holidays of each country, from period `first` on, and each series' country.

    From the start, a holiday has a column only if the history has seen it.
    """
    calendar, periods = panel.calendar, panel.periods
    edges = calendar.edges(first, periods + horizon)
    if harmonics is None:
        harmonics = PLAIN_HARMONICS if plain else YEARLY_HARMONICS[calendar.step]
    seasons, seen = _seasons(calendar, edges, periods, harmonics, plain), len(edges) if first else periods
    codes, country_of = np.unique(panel.countries.codes, return_inverse=True)
    countries = (panel.countries.values[code] for code in codes)
    return [seasons + _holidays(country, calendar, edges, seen, plain) for country in countries], country_of


def _seasons(calendar: Calendar, edges: Dates, periods: int, harmonics: int, plain: bool) -> list[Column]:
    step, span = calendar.step, periods * calendar.facts.days
    days = edges.astype(np.int64) / 24
    middle = (days[:-1] + days[1:]) / 2
    columns: list[Column] = []
    monthly = 0 if plain or span < 180 else MONTHLY_HARMONICS.get(step, 0)
    if span >= 360:
        by_month = calendar.facts.unit == "M"
        phase = edges[:-1].astype("M8[M]").astype(np.int64) / 12 if by_month else middle / DAYS_A_YEAR
        orders = range(1, min(harmonics, int(calendar.periods_a_year / 2 + 1e-6)) + 1)
        # Every twelfth wave of the year is one of the month.
        columns += _fourier("year", Block.YEAR, phase, [n for n in orders if n % 12 or n > 12 * monthly])
    if monthly:
        months = (edges[:-1] + (edges[1] - edges[0]) // 2).astype("M8[M]")
        first, following = (month.astype("M8[D]").astype(np.int64) for month in (months, months + 1))
        columns += _fourier("month", Block.MONTH, (middle - first) / (following - first), range(1, monthly + 1))
    if step in ("hour", "day") and span >= 7:
        weekly = range(1, 4) if step == "day" else [n for n in range(1, 32) if n % 7]
        columns += _fourier("week", Block.WEEK, days[:-1] / 7, weekly)
    if step == "hour":
        columns += _fourier("day", Block.DAY, days[:-1], range(1, 13))
    if step == "month" and span >= 720 and not plain:
        columns += _trading_days(edges)
    return columns


def _fourier(name: str, block: Block, phase: Floats, orders: range | list[int]) -> list[Column]:
    turn = np.exp(2j * np.pi * (phase % 1))
    wave, columns = np.ones_like(turn), []
    for order in range(1, max(orders, default=0) + 1):
        wave = wave * turn
        if order in orders:
            columns += [Column(f"{name} cos {order}", block, wave.real, order)]
            columns += [Column(f"{name} sin {order}", block, wave.imag, order)]
    return [column for column in columns if np.abs(column.values).max() > 1e-6]


def _trading_days(edges: Dates) -> list[Column]:
    """A month as the mean of its days' weekly season, so that a fifth Saturday counts. And the leap day."""
    days = np.arange(edges[0].astype("M8[D]"), edges[-1].astype("M8[D]"))
    starts, lengths = (edges[:-1].astype("M8[D]") - days[0]).astype(np.int64), np.diff(edges).astype(np.int64) / 24
    columns = [
        Column(daily.name, Block.WEEK, np.add.reduceat(daily.values, starts) / lengths)
        for daily in _fourier("week", Block.WEEK, weekdays(days) / 7, range(1, 4))
    ]
    return [*columns, Column("leap day", Block.WEEK, (lengths == 29) / 28.0)]


def _holidays(country: str, calendar: Calendar, edges: Dates, periods: int, plain: bool) -> list[Column]:
    if plain and not country:
        return []
    windows = THE_DAY if plain else DAILY_PULSES if calendar.step in ("hour", "day") else WEEKLY_PULSES
    pulses = holiday_pulses(country, calendar, edges, periods, windows)
    return [Column(name, Block.HOLIDAYS, values) for name, values in pulses.items()]

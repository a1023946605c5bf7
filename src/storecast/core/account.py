"""A model's own account of some series: what each of its parts adds to the sales."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, divide
from storecast.core.workings import Workings

TREND, HOLIDAYS, FLUCTUATION, OTHER, RESIDUAL = "trend", "holidays", "fluctuation", "other", "residual"
CALENDAR_CYCLES = ("day", "week", "month", "quarter", "year")
PERIODIC = "cycle "  # and the period


@dataclass(frozen=True, eq=False)
class Gain:
    """How much one unit of an influencer, or one of its categories, adds to the sales, as a share of them."""

    influencer: str
    category: str | None
    flag: bool
    share: Floats  # (series,)
    doubt: Floats  # (series,): its standard deviation

    @property
    def name(self) -> str:
        return self.influencer if self.category is None else f"{self.influencer}={self.category}"


@dataclass(frozen=True)
class Entry:
    """A row of a series' leaderboard."""

    model: str
    trend: str
    cycles: tuple[str, ...]
    order: int  # of the autoregression
    error: float  # over the horizon, on the sales that were held out
    measure: str  # mape or scaled
    chosen: bool


@dataclass(frozen=True, eq=False)
class Account:
    parts: dict[str, Floats]  # each (series, periods + horizon), in sales; the trend comes first
    alone: dict[str, Floats] = field(default_factory=dict)  # what a part adds to the bare trend, where that differs
    gains: tuple[Gain, ...] = ()
    methods: Sequence[str] = ()  # a sentence for each series
    leaderboards: Sequence[tuple[Entry, ...]] = ()  # likewise
    workings: Sequence[Callable[[], Workings] | None] = ()  # likewise, made on demand


def component_name(influencer: str) -> str:
    """An influencer with the name of a built-in component gets an underscore."""
    taken = influencer in (TREND, HOLIDAYS, FLUCTUATION, OTHER, RESIDUAL, *CALENDAR_CYCLES)
    return influencer + "_" * (taken or influencer.startswith(PERIODIC))


def cycle_name(cycle: str, unit: str) -> str:
    """As a leaderboard shows it: "month of year", or "cycle 5"."""
    return f"{unit} of {cycle}" if unit else cycle


def shared_out(base: Floats, terms: dict[str, Floats], curvature: Floats | float = 1.0) -> dict[str, Floats]:
    """base (exp(κΣe) - 1) / κ, in proportion to the terms e: factors as parts that add up, in no particular order."""
    total = curvature * sum(terms.values(), np.zeros_like(base))
    slope = base * divide(np.expm1(total), total, 1)
    return {name: slope * term for name, term in terms.items()}


def gathered(count: int, accounts: Iterable[tuple[Ints | Mask, Account]]) -> Account:
    """One account of `count` series, from those of some rows each."""
    parts: dict[str, Floats] = {}
    alone: dict[str, Floats] = {}
    gains: dict[tuple[str, str | None], Gain] = {}
    methods, boards, workings = [""] * count, [tuple[Entry, ...]()] * count, list[Any]([None] * count)
    for rows, account in accounts:
        for name, part in account.parts.items():
            parts.setdefault(name, np.zeros((count, part.shape[1])))[rows] = part
            alone.setdefault(name, np.zeros((count, part.shape[1])))[rows] = account.alone.get(name, part)
        for gain in account.gains:
            empty = Gain(gain.influencer, gain.category, gain.flag, np.zeros(count), np.zeros(count))
            whole = gains.setdefault((gain.influencer, gain.category), empty)
            whole.share[rows], whole.doubt[rows] = gain.share, gain.doubt
        for whole_list, own in (
            (methods, account.methods),
            (boards, account.leaderboards),
            (workings, account.workings),
        ):
            for row, each in zip(np.arange(count)[rows].tolist(), own, strict=False):
                cast(list[Any], whole_list)[row] = each
    return Account(parts, alone, tuple(gains.values()), methods, boards, workings)

"""What would have been sold without a disruption, by LightGBM, from the sales on both sides and in other years.

The trees learn on the disruptions' own spans moved to other dates, where the truth is known. Every feature is
measured against the line between the two sides of its span, so what they learn holds for any level of sales.
"""

from typing import NamedTuple

import numpy as np

from storecast.cleaning.curves import Cells, Curves
from storecast.cleaning.filling import NEAR
from storecast.cleaning.groups import Logs
from storecast.core.arrays import Floats, Ints, Mask, divide, einsum, known_mean, sum_rows
from storecast.core.calendar import weekdays
from storecast.core.forest import forest_of, scores
from storecast.core.holidays import easters, public_holidays
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks, thread_count
from storecast.core.trees import lightgbm

FEWEST_CELLS = 3_000
TREES = {"objective": "huber", "alpha": 0.08, "min_data_in_leaf": 40}
PEAK = 0.5  # a first guess this far from the line, in logs, takes half of its correction
YEARS = (-1, 1, -2, 2)


class Effort(NamedTuple):
    cells: int  # to learn from
    rounds: int
    trees: dict[str, float]


FOR_USERS = Effort(150_000, 150, {"learning_rate": 0.15, "num_leaves": 63, "max_bin": 127})
# What only teaches a model its season is averaged anyway, and thirty times the work gains its forecast 0.3%.
FOR_MODELS = Effort(15_000, 20, {"learning_rate": 0.5, "num_leaves": 15, "max_bin": 31})


def reconstruct(panel: Panel, logs: Logs, disrupted: Mask, for_season: bool = False) -> tuple[Cells, Floats]:
    """The disrupted cells of series that trade on some side of them, and their sales. None if little can be learnt.

    `for_season` is rougher, and leaves out the dates that no other year has.
    """
    cells, features = _cells(disrupted, ~panel.closed), Features(panel, logs)
    cells = cells.take(~np.isnan(features.own.line(cells.series, cells)))
    cells = cells.take(features.has_years(cells)) if for_season else cells
    rng, effort = np.random.default_rng(0), FOR_MODELS if for_season else FOR_USERS
    drawn = cells.take(rng.integers(len(cells.series), size=effort.cells) if len(cells.series) else slice(0))
    training = drawn.moved(rng.integers(panel.periods, size=len(drawn.series)) - drawn.period)
    truth = features.own.above_line(training.series, training)
    # A cell to learn from must know of other years just what the cell that it stands for does.
    with_years = features.has_years(drawn)
    truth[with_years & ~features.has_years(training)] = np.nan
    usable = np.unique(
        np.where(np.isnan(truth), -1, training.series * panel.periods + training.period), return_index=True
    )[1]
    usable = usable[~np.isnan(truth[usable])]
    if len(usable) < FEWEST_CELLS:
        return cells.take(slice(0)), np.zeros(0)
    training, drawn = training.take(usable), drawn.take(usable)
    table, start = features.of(training, ~np.isnan(features.peers(drawn)), with_years[usable])
    weight = logs.sales(features.own.line(training.series, training) + start, training.series) ** 0.5 + 1e-300
    data = lightgbm().Dataset(table, truth[usable] - start, weight=weight / weight.mean())
    threads = thread_count() if len(cells.series) > 50_000 and not for_season else 1
    settings = {"num_threads": threads, "deterministic": True, "force_col_wise": True, "verbosity": -1}
    trees = lightgbm().train(TREES | effort.trees | settings, data, effort.rounds)
    forest = forest_of(trees.model_to_string())

    def predicted(block: slice) -> Floats:
        table, start = features.of(some := cells.take(block), every := np.ones(block.stop - block.start, bool), every)
        # The trees have not seen a peak such as Christmas from inside, and would take it for noise.
        belief = 1 / (1 + (start / PEAK) ** 2)
        return np.asarray(features.own.line(some.series, some) + start + belief * scores(forest, table))

    z = np.concatenate(map_blocks(predicted, len(cells.series), 16_000))
    return cells, logs.sales(z, cells.series)


def _cells(disrupted: Mask, wanted: Mask) -> Cells:
    series, period = np.nonzero(disrupted)
    begins = np.append(True, (np.diff(period) != 1) | (np.diff(series) != 0))[: len(period)]
    span = np.cumsum(begins) - 1
    return Cells(series, period, period[begins][span], period[np.roll(begins, -1)][span] + 1).take(
        wanted[series, period]
    )


class Features:
    def __init__(self, panel: Panel, logs: Logs) -> None:
        self.panel, near = panel, NEAR.get(panel.calendar.step, 3)
        self.own = Curves(logs.z, near)
        self.week = panel.calendar.facts.season if panel.calendar.step in ("hour", "day") else 1
        self.lag = 52 * self.week if self.week > 1 else panel.calendar.periods_a_year
        low, high, mean = np.fmin.reduce(logs.z, axis=1), np.fmax.reduce(logs.z, axis=1), known_mean(logs.z, 0)
        self.centred, known = np.nan_to_num(logs.z - mean[:, None].astype(np.float32)), ~np.isnan(logs.z)
        deviation = np.sqrt(divide(einsum("st,st->s", self.centred, self.centred), logs.known, 0))
        self.statistics = np.column_stack([low, high, mean, deviation, np.log(logs.size)])
        # The chosen grouping first: each series' group, and the groups' sums, counts and mean curves.
        self.groups: list[tuple[Ints, Floats, Floats, Curves]] = []
        groupings = [panel.grouping or (), *((label.name,) for label in panel.labels.columns[:4])]
        for names in dict.fromkeys(groupings):
            groups = panel.labels.grouped(names)[1]
            if groups.max() + 1 < len(panel) or not self.groups:
                sums, counts = (sum_rows(each, groups, int(groups.max()) + 1) for each in (self.centred, known))
                self.groups.append((groups, sums, counts, Curves(divide(sums, counts), near)))
        self.calendar = _calendar_features(panel)
        self.twins = [_twins(panel, years, self.lag) for years in YEARS]

    def has_years(self, cells: Cells) -> Mask:
        """Whether the series, or its group, has that date in another year."""
        groups, _, _, curves = self.groups[0]
        others = [curves.above_line(groups[cells.series], cells.moved(round(count * self.lag))) for count in YEARS]
        return np.asarray(~np.isnan(others).all(axis=0))

    def peers(self, cells: Cells) -> Floats:
        """How the rest of the group did on that very date, if any of it was undisturbed."""
        groups, sums, counts, curves = self.groups[0]
        at, own = (groups[cells.series], cells.period), (cells.series, cells.period)
        others = counts[at] - ~np.isnan(self.own.z[own])
        return divide(sums[at] - self.centred[own], others * (others >= 2)) - curves.line(at[0], cells)

    def of(self, cells: Cells, with_peers: Mask, with_years: Mask) -> tuple[Floats, Floats]:
        """A row of features for each cell, and a first guess for the trees to correct."""
        series, own = cells.series, self.own
        hidden = np.where(with_years, 0, 10 * self.panel.periods)
        years = [cells.moved(round(count * self.lag) + hidden) for count in YEARS]
        matched = [
            year._replace(period=twin[cells.period.clip(0, len(twin) - 1)] + hidden)
            for year, twin in zip(years, self.twins, strict=True)
        ]
        lags = np.column_stack([own.above_line(series, moved) for moved in years])
        grouped = [
            known_mean(np.column_stack([curves.above_line(groups[series], moved) for moved in years]))
            for groups, _, _, curves in self.groups
        ]
        groups, _, _, curves = self.groups[0]
        by_holiday = [
            known_mean(np.column_stack([each.above_line(rows, moved) for moved in matched]))
            for each, rows in ((own, series), (curves, groups[series]))
        ]
        seasonal = known_mean(np.column_stack([known_mean(lags), grouped[0], *by_holiday]), 0)
        peers, line = np.where(with_peers, self.peers(cells), np.nan), own.line(series, cells)
        columns = [
            *lags.T,
            *grouped,
            *by_holiday,
            seasonal,
            peers,
            known_mean(lags),
            own.line(series, cells, 3) - line,
            line,
        ]
        columns += [known_mean(np.column_stack([own.above_line(series, y, max(self.week // 2, 1)) for y in years]))]
        columns += [known_mean(np.column_stack([own.line(series, y, 3) - own.line(series, y) for y in years]))]
        columns += [cells.period, cells.period - cells.start, cells.stop - cells.period, *self.statistics[series].T]
        columns += [*self.calendar[self.panel.countries.codes[series], :, cells.period].T]
        columns += [label.codes[series] for label in self.panel.labels.columns[:4]]
        if self.week > 1:
            seasonal = 0.3 * seasonal + 0.7 * np.nan_to_num(weekday := self._same_weekday(cells) - line)
            columns.append(weekday)
        for influencer in self.panel.influencers[:8]:
            values, rows = Curves(influencer.window(0, self.panel.periods), own.near), influencer.rows[series]
            then = known_mean(np.column_stack([values.above_line(rows, moved) for moved in years]))
            columns += [values.z[rows, cells.period], (now := values.above_line(rows, cells)), now - then]
        return np.column_stack(columns).astype(np.float32), np.where(np.isnan(peers), seasonal, (peers + seasonal) / 2)

    def _same_weekday(self, cells: Cells) -> Floats:
        """The mean of the same day or hour in the four weeks on each side."""
        before = cells.period - ((cells.period - cells.start) // self.week + 1) * self.week
        after = cells.period + ((cells.stop - 1 - cells.period) // self.week + 1) * self.week
        places = [side + sign * weeks * self.week for side, sign in ((before, -1), (after, 1)) for weeks in range(4)]
        return known_mean(np.column_stack([self.own.mean(cells.series, place, place + 1) for place in places]))


def _calendar_features(panel: Panel) -> Floats:
    """(countries, features, periods): the place in the year, the month and the week, and the days to a holiday."""
    moments = panel.calendar.edges(0, panel.periods)[:-1]
    days = moments.astype("M8[D]")
    shared = [days - days.astype("M8[Y]"), days.astype("M8[M]").astype(int) % 12, days - days.astype("M8[M]")]
    shared = [each.astype(int) for each in (*shared, weekdays(days), moments - days)]
    out = []
    for country in panel.countries.values:
        listed = [days[[0, -1]] + np.array([-99, 99]), *public_holidays(country, days[0], days[-1]).values()]
        holidays = np.unique(np.concatenate(listed))
        following = np.searchsorted(holidays, days)
        out.append([*shared, *((holidays[following - side] - days).astype(int).clip(-15, 15) for side in (0, 1))])
    return np.array(out, np.float32)


def _twins(panel: Panel, years: int, lag: float) -> Ints:
    """The period of another year that is most like each: by the date, and near Easter by the days from it."""
    periods = np.arange(panel.periods)
    if panel.calendar.facts.unit == "M":
        return periods + round(years * lag)
    middle = panel.calendar.edges(0, panel.periods)[:-1] + np.timedelta64(
        round(12 * panel.calendar.facts.days) - 1, "h"
    )
    year = middle.astype("M8[Y]").astype(np.int64) + 1970
    sundays = easters(year[0] - 2, year[-1] + 2)
    this, other = sundays[year - year[0] + 2], sundays[year - year[0] + 2 + years]
    moved = periods + np.round((other - this).astype(np.int64) / panel.calendar.facts.days).astype(np.int64)
    usual = periods + round(years * lag)
    days = (middle.astype("M8[D]") - this).astype(np.int64)
    then = days - (other - this).astype(np.int64) + round(years * lag * panel.calendar.facts.days)
    # Where that year had its Easter and this has not, the two trade places.
    swapped = 2 * usual - moved
    return np.where((days > -21) & (days < 8), moved, np.where((then > -21) & (then < 8), swapped, usual))

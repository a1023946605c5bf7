"""What a network reads: for each series and period its memory, its lags, the calendar and what is known beforehand."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints, Rows, divide
from storecast.core.calendar import Calendar, weekdays
from storecast.core.labels import Label
from storecast.core.panel import Panel
from storecast.models.baseline.circumstances import circumstances_past
from storecast.models.boosted.corrector import rounded
from storecast.models.boosted.features import STRETCH

if TYPE_CHECKING:
    from storecast.models.baseline.fitting import Baseline

MOST_VALUES = 20_000  # of one label, the commonest
HALF_LIVES = np.array([1, 3, 14, 100, 12])  # in weeks or thereabouts
FEWEST_SEEN = 3  # sales before one that is learnt from


@dataclass(frozen=True)
class Vocabulary:
    name: str
    values: tuple[str, ...]

    @classmethod
    def of(cls, label: Label) -> "Vocabulary":
        """A value that one series has, or all, tells nothing that the sales do not."""
        counts = np.bincount(label.codes, minlength=len(label.values))
        commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_VALUES])
        return cls(label.name, tuple(label.values[code] for code in commonest if 1 < counts[code] < len(label.codes)))


@dataclass(frozen=True)
class Layout:
    """What a network's weights are tied to."""

    inputs: int
    cells: int
    layers: int
    embedding: int
    vocabularies: tuple[Vocabulary, ...]
    plain: bool  # whether it reads the sales alone

    @property
    def labels(self) -> int:
        return 1 + sum(len(each.values) for each in self.vocabularies)

    def codes(self, panel: Panel) -> Ints:
        """(series, vocabularies): rows of the embeddings, or 0 for a value that is unseen."""
        codes, first = np.zeros((len(panel), len(self.vocabularies)), np.int64), 1
        labels = {label.name: label for label in labels_of(panel)}
        for column, vocabulary in enumerate(self.vocabularies):
            if label := labels.get(vocabulary.name):
                rows = {value: row for row, value in enumerate(vocabulary.values, first)}
                codes[:, column] = np.array([rows.get(value, 0) for value in label.values])[label.codes]
            first += len(vocabulary.values)
        return codes


class Sequences(NamedTuple):
    """The histories of some series, with sales in multiples of each one's size."""

    inputs: Floats  # (series, the periods asked for, inputs)
    y: Floats  # (series, periods), like the next three
    exposure: Floats
    levels: Floats
    noises: Floats
    memories: Floats  # after the last period
    surprises: Floats
    units: Floats  # (series,): the counts in one size, or 0 for a series that is not counted

    def targets(self) -> Floats:
        """(series, periods, 4): the sales over those expected, the noise, the count expected, and 1 if it teaches."""
        known, sold, expected = ~np.isnan(self.y), self.y > 0, self.levels * self.exposure
        teaches = known & (known.cumsum(axis=1) > FEWEST_SEEN) & (sold.cumsum(axis=1) > sold)
        ratios = np.where(teaches, self.y / np.where(known, expected, 1), 1).clip(0, 100)
        return rounded(np.stack([ratios, self.noises, expected * self.units[:, None], teaches], 2, dtype=np.float32))


def labels_of(panel: Panel) -> tuple[Label, ...]:
    return tuple({label.name: label for label in (*panel.labels.columns, panel.countries)}.values())


def lags_of(calendar: Calendar, plain: bool) -> Ints:
    """With few years to go by, last year's surprise is already in the season, and would give this year's away."""
    lags = {"hour": {1, 24, 168}, "day": {1, 7, 14}}.get(calendar.step, {1, 2})
    yearly = calendar.step != "hour" and (plain or calendar.facts.unit == "M")
    return np.array(sorted(lags | {calendar.year_lag if yearly else 1}), np.int64)


def keep_of(calendar: Calendar) -> Floats:
    """The share of a memory that is kept from one period to the next: of the four levels, and of the noise."""
    return np.asarray(0.5 ** (1 / (HALF_LIVES * STRETCH.get(calendar.step, 0.7))))


def known_inputs(known: Floats, calendar: Calendar, start: int, plain: bool) -> Floats:
    """(series, periods, inputs), from the circumstances of the periods from `start`.

    The time of year comes as the season's factor. As a date it would be learnt by heart.
    """
    _, series, periods = known.shape
    if plain:
        return np.zeros((series, periods, 0), np.float32)
    dates = calendar.dates(start, start + periods)
    days, turns = dates.astype("M8[D]"), []
    if calendar.step in ("hour", "day"):
        turns += [weekdays(dates) * harmonic / 7 for harmonic in (1, 2, 3)]
        turns += [(days - days.astype("M8[M]")).astype(np.int64) / 30.5]
    if calendar.step == "hour":
        turns += [dates.astype(np.int64) % 24 * harmonic / 24 for harmonic in (1, 2)]
    waves = [wave(2 * np.pi * each) for each in turns for wave in (np.sin, np.cos)]
    rest = [np.broadcast_to(each, (series, periods)) for each in waves]
    return rounded(np.stack([*np.arcsinh(4 * known[:4]), *known[4:].clip(-3, 3), *rest], axis=2, dtype=np.float32))


def sequences_of(baseline: "Baseline", rows: Rows, plain: bool, last: int | None = None) -> Sequences:
    """Of the `last` periods, or of all."""
    from storecast.models.deep.memory import RECALLED, blank, run_through

    history, calendar, scale = baseline.history(rows), baseline.panel.calendar, baseline.factors.frame.scale.take(rows)
    y, exposure, lags = history.y, history.exposure, lags_of(calendar, plain)
    first, known = max(y.shape[1] - last, 0) if last else 0, ~np.isnan(y)
    # Sales that are no count are measured in what makes a Poisson's zeros a little rarer than theirs.
    orders = -1.5 * np.log(divide((y == 0).sum(axis=1), known.sum(axis=1), 0).clip(0.1, 0.99))
    units = np.where(scale.counted, scale.size, orders) * scale.lumpy
    given = known_inputs(circumstances_past(baseline, history, rows, first), calendar, first, plain)
    inputs, memories = np.pad(given, ((0, 0), (0, 0), (RECALLED + len(lags), 0))), blank(units)
    levels, noises, surprises = run_through(memories, y, exposure, lags, keep_of(calendar), inputs)
    return Sequences(rounded(inputs), y, exposure, levels, noises, memories, surprises, units)

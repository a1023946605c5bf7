"""The columns that are each series' own: its influencers and events."""

from dataclasses import dataclass

import numpy as np

from storecast.core.account import Gain, component_name
from storecast.core.arrays import Floats, PerSeries, Rows, divide, known_mean
from storecast.core.influencers import Influencer
from storecast.core.panel import Panel
from storecast.core.plans import is_flag, span


@dataclass(frozen=True)
class Effect:
    """One column: a number, an event, or one value of a category."""

    influencer: str
    category: str | None
    flag: bool  # whether 1 means the same for every series; any other number is measured in its own range

    @property
    def name(self) -> str:
        return self.influencer if self.category is None else f"{self.influencer}={self.category}"

    def table(self, influencer: Influencer, start: int, stop: int) -> Floats:
        table = influencer.window(start, stop)
        if self.category is None:
            return table
        return np.where(np.isnan(table), table, table == influencer.categories.index(self.category))


@dataclass(frozen=True, eq=False)
class Effects(PerSeries):
    """A column is (value - origin) * gain, and `typical` where the value is unknown. Each is (series, effects)."""

    kinds: tuple[Effect, ...]
    planned: int  # the effects, at the front, that a plan can change: all but the events
    origin: Floats
    gain: Floats
    typical: Floats

    @classmethod
    def of(cls, panel: Panel) -> "Effects":
        ordered = sorted(panel.influencers, key=lambda influencer: influencer.kind == "event")
        pairs = [(influencer, effect) for influencer in ordered for effect in effects_of(influencer, panel.periods)]
        origin, gain, typical = np.zeros((3, len(panel), len(pairs)), np.float32)
        for column, (influencer, effect) in enumerate(pairs):
            mean = known_mean(effect.table(influencer, 0, panel.periods), 0)[influencer.rows]
            if effect.flag:
                gain[:, column], typical[:, column] = 1, mean
            else:
                low, high = span(influencer, panel.periods)
                origin[:, column] = mean
                gain[:, column] = divide(np.ones_like(low), np.nan_to_num(high - low), 0)[influencer.rows]
        planned = sum(influencer.kind != "event" for influencer, _ in pairs)
        return cls(tuple(effect for _, effect in pairs), planned, origin, gain, typical)

    def columns(self, panel: Panel, rows: Rows, start: int, stop: int, count: int | None = None) -> Floats:
        """(rows, the first `count` effects, periods from `start` to `stop`)."""
        kinds, origin, gain, typical = self.kinds[:count], self.origin[rows], self.gain[rows], self.typical[rows]
        out = np.empty((len(origin), len(kinds), stop - start), np.float32)
        wanted = {effect.influencer for effect in kinds}
        taken = {each.name: each.take(rows) for each in panel.influencers if each.name in wanted}
        for column, effect in enumerate(kinds):
            influencer, values = taken[effect.influencer], out[:, column]
            table = effect.table(influencer, start, stop)
            values[:] = table[influencer.rows]
            if not effect.flag:
                values -= origin[:, column, None]
                values *= gain[:, column, None]
            if np.isnan(table).any():
                np.copyto(values, typical[:, column, None], where=np.isnan(values))
        return out

    def terms(self, coefficients: Floats, columns: Floats) -> dict[str, Floats]:
        """(series, periods) for each influencer, with its categories together."""
        terms: dict[str, Floats] = {}
        for column, effect in enumerate(self.kinds):
            name = component_name(effect.influencer)
            terms[name] = coefficients[:, column, None] * columns[:, column] + terms.get(name, 0)
        return terms

    def gain_of(self, column: int, share: Floats, doubt: Floats) -> Gain:
        """From the units of a column to those of its influencer."""
        effect, gain = self.kinds[column], self.gain[:, column]
        return Gain(effect.influencer, effect.category, effect.flag, share * gain, doubt * gain)


def effects_of(influencer: Influencer, periods: int) -> list[Effect]:
    if influencer.kind != "category":
        return [Effect(influencer.name, None, is_flag(influencer, periods))]
    history = influencer.window(0, periods)
    codes, counts = np.unique(history[~np.isnan(history)], return_counts=True)
    others = np.delete(codes, counts.argmax()) if len(codes) else codes  # the commonest is the baseline
    return [Effect(influencer.name, influencer.categories[int(code)], True) for code in others]

"""Fitting the factors: influencers and holidays, then the weekday, then the year."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from storecast.core.arrays import Floats, Ints, P, Rows, divide, einsum, joined, sum_rows
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks, one_blas_thread
from storecast.models.baseline.factors import Blend, Factors
from storecast.models.baseline.lifting import MOST_LOG, fit_lifts
from storecast.models.baseline.windows import around
from storecast.models.baseline.years import Ratios, Years
from storecast.models.frame import Frame
from storecast.models.scale import SIGNED

BLOCK_CELLS, SAMPLE_CELLS = 40_000, 300_000
GROUPS_SAY = 0.7  # in a holiday's factor
WEEKS_REMEMBERED = 52  # the half-life of the weekly pattern
LEAST_NOISE = 0.15  # under which a series counts no more in its group


class History(NamedTuple):
    """Of some series. Sales are in multiples of their size."""

    y: Floats  # (series, periods), never negative, NaN where unknown
    calendar: Floats  # (series, 3, periods), as in `Factors`
    lift: Floats  # (series, periods), in logs
    columns: Floats  # (series, effects, periods)
    made: list[Floats]  # the exposure, once it has been asked for

    @property
    def exposure(self) -> Floats:
        """The product of the factors, and 0 where the sales are unknown."""
        if not self.made:
            logs = self.lift + self.calendar.sum(axis=1, dtype=np.float64)
            self.made.append(np.where(np.isnan(self.y), 0, np.exp(logs)))
        return self.made[0]


BlockFit: TypeAlias = Callable[[History, Factors], P]


@dataclass(frozen=True, eq=False)
class Baseline:
    panel: Panel
    factors: Factors
    calendar: Floats  # (series, planes, periods + horizon)
    planes: tuple[int, ...] = (0, 1, 2)

    def history(self, rows: Rows, first: int = 0) -> History:
        factors, periods = self.factors.take(rows), self.panel.periods
        columns = self.factors.frame.effects.columns(self.panel, rows, first, periods)
        y = _positive(self.factors.frame.relative(self.panel, rows, first), factors.offset)
        return History(
            y, spread(self.calendar[rows, :, first:periods], self.planes), _sum(factors.lifts, columns), columns, []
        )

    def by_blocks(self, fit: BlockFit[P], first: int = 0) -> P:
        """On the history from period `first` on."""
        size = max(4 * BLOCK_CELLS // (self.panel.periods - first), 1)
        return joined(
            map_blocks(lambda rows: fit(self.history(rows, first), self.factors.take(rows)), len(self.panel), size)
        )


def spread(calendar: Floats, planes: tuple[int, ...]) -> Floats:
    """With zeros for the planes that it lacks."""
    if len(planes) == 3:
        return calendar.astype(np.float32, copy=False)
    whole = np.zeros((len(calendar), 3, calendar.shape[2]), np.float32)
    whole[:, planes] = calendar
    return whole


def fit_baseline(panel: Panel, horizon: int, blend: Blend | None = None) -> Baseline:
    """`blend` is that of an earlier fit, to be kept."""
    years, (count, periods) = Years(panel.calendar, horizon), panel.sales.shape
    frame = Frame.of(panel, horizon, fixed_holidays=years.fine)
    year, effects, size = round(panel.calendar.periods_a_year), len(frame.effects.kinds), max(BLOCK_CELLS // periods, 1)
    groups = panel.labels.grouped(panel.grouping or ())[1]
    week = panel.calendar.facts.season if years.fine else 1
    slots = np.arange(periods + horizon) % (week if years.fine else year)
    offset, calendar = np.zeros(count), np.zeros((count, 3, periods + horizon), np.float32)

    def lifts_of(rows: slice) -> Floats:
        y = frame.relative(panel, rows)
        offset[rows] = _offset(y)
        return np.stack(fit_lifts(_positive(y, offset[rows]), frame.columns(panel, rows), effects, slots, week), axis=1)

    def ratios_of(rows: Rows) -> Ratios:
        history = baseline.history(rows)
        return Ratios.of(history.y, np.exp(history.lift + history.calendar[:, 1] + history.calendar[:, 2]), year)

    def sums_of(rows: slice) -> tuple[Ints, Floats]:
        calendar[rows, 2] = _sum(holidays[rows], frame.pulses.table[frame.country[rows]])
        if years.fine:
            calendar[rows, 1] = _weekly(baseline.history(rows), week)[:, slots]
        ratios, (present, local) = ratios_of(rows), np.unique(groups[rows], return_inverse=True)
        weights = ratios.known / (ratios.noise + LEAST_NOISE) ** 2
        return present, sum_rows(np.stack([ratios.values * weights, weights], axis=1), local, len(present))

    def shapes_of(rows: Rows) -> tuple[Floats, Floats]:
        ratios = ratios_of(rows)
        shapes, told = years.shapes(ratios, shared[groups[rows]], chain)
        return shapes, years.evidence(ratios, shapes, told)

    def fill_season(rows: slice) -> None:
        calendar[rows, 0] = years.season(*shapes_of(rows), usual.weights)

    with one_blas_thread():
        coefficients, doubts = np.concatenate(map_blocks(lifts_of, count, size)).swapaxes(0, 1)
        alike = np.unique(groups * len(frame.pulses.table) + frame.country, return_inverse=True)[1]
        holidays = _pooled(coefficients[:, effects:], doubts[:, effects:], alike)
        lifts, ahead = coefficients[:, :effects], calendar[..., periods:]
        baseline = Baseline(panel, Factors(frame, Blend(np.zeros(0)), offset, lifts, ahead), calendar)
        sums = np.zeros((groups.max() + 1, 2, periods))
        for present, part in map_blocks(sums_of, count, size):
            sums[present] += part
        shared, chain = years.shared(sums[:, 0], sums[:, 1]), years.shared(*sums.sum(axis=0)[:, None])[0]
        sample = np.arange(count)[:: -(-count * periods // SAMPLE_CELLS)]
        usual = blend or Blend(
            years.usual_blend(np.concatenate(map_blocks(lambda rows: shapes_of(sample[rows])[1], len(sample), size)))
        )
        map_blocks(fill_season, count, size)
    return Baseline(panel, Factors(frame, usual, offset, lifts, ahead.copy()), calendar)


def bare_baseline(panel: Panel, horizon: int) -> Baseline:
    """With every factor 1, for a model that is to see nothing but the sales."""
    panel = replace(panel, influencers=(), opening=None, country=None)
    frame, calendar = Frame.of(panel, horizon), np.broadcast_to(np.float32(0), (len(panel), 3, panel.periods + horizon))
    size = max(BLOCK_CELLS // panel.periods, 1)
    offset = np.concatenate(map_blocks(lambda rows: _offset(frame.relative(panel, rows)), len(panel), size))
    lifts, ahead = np.zeros((len(panel), 0)), calendar[..., panel.periods :].copy()
    return Baseline(panel, Factors(frame, Blend(np.zeros(0)), offset, lifts, ahead), calendar)


def _offset(y: Floats) -> Floats:
    signed = (y < 0).sum(axis=1) >= SIGNED * (~np.isnan(y)).sum(axis=1)
    offset: Floats = signed * (1 - np.fmin.reduce(y, axis=1))
    return offset


def _pooled(own: Floats, doubts: Floats, groups: Ints) -> Floats:
    """Each series' holiday factors, mostly its group's, and kept only as far as they stand out from the noise."""
    count, members = int(groups.max()) + 1, np.bincount(groups)[groups, None]
    blended = GROUPS_SAY * sum_rows(own, groups, count)[groups] / members + (1 - GROUPS_SAY) * own
    variance = doubts**2 * (1 / members + (1 - 1 / members) * (1 - GROUPS_SAY) ** 2)
    kept: Floats = blended * divide(blended**2, blended**2 + 3 * variance, 0)
    return kept


def _positive(y: Floats, offset: Floats) -> Floats:
    return np.maximum(y + offset[:, None], 0)


def _sum(coefficients: Floats, columns: Floats) -> Floats:
    total: Floats = einsum("sj,sjt->st", coefficients, columns).clip(-MOST_LOG, MOST_LOG)
    return total


def _weekly(history: History, week: int) -> Floats:
    """(series, places in the week), in logs: the sales there, over those of the four weeks around them."""
    periods, sales, exposure = history.y.shape[1], np.nan_to_num(history.y), history.exposure
    expected = divide(around(sales, 4 * week, False), around(exposure, 4 * week, False), 0) * exposure
    fade = 0.5 ** (np.arange(periods)[::-1] / (WEEKS_REMEMBERED * week))
    padded = np.pad(np.stack([sales, expected]) * fade, ((0, 0), (0, 0), (0, -periods % week)))
    sold, usual = padded.reshape(2, len(sales), -1, week).sum(axis=2)
    doubt = 0.02 + 4 * divide((history.y == 0).sum(axis=1), (sales > 0).sum(axis=1), 0)[:, None]  # about 4 orders
    logs: Floats = np.log((sold + doubt) / (usual + doubt))
    return logs

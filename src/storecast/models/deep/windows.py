"""Training windows, cut from dense sequences by index arithmetic."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from storecast.core.arrays import Floats, Ints
from storecast.models.baseline.fitting import Baseline
from storecast.models.deep.sequences import sequences_of

YEARS_REMEMBERED = 10


class Windows(NamedTuple):
    inputs: Tensor  # (periods, windows, inputs)
    targets: Tensor  # (periods, windows, 4), as in `Sequences`
    labels: Tensor  # (windows, vocabularies)
    counts: bool  # whether any of them may be counted


@dataclass(frozen=True, eq=False)
class Pool:
    """The sequences of a sample of the series, so that memory does not grow with the chain."""

    inputs: Tensor  # (series x periods, inputs)
    targets: Tensor
    labels: Tensor
    chances: Floats  # (series, periods): of a window's ending there
    length: int  # of a window
    counts: bool

    @classmethod
    def of(cls, baseline: Baseline, rows: Ints, codes: Ints, length: int, plain: bool, device: torch.device) -> "Pool":
        """Large series and recent dates are drawn more often."""
        found, periods = sequences_of(baseline, rows, plain), np.arange(baseline.panel.periods)
        wanted = found.targets()
        teaches, age = (
            wanted[..., 3],
            periods[::-1] / max(YEARS_REMEMBERED * baseline.panel.calendar.periods_a_year, 30),
        )
        # The level is that before the window, or a window whose sales rose by luck would be the likelier.
        before = np.take_along_axis(found.levels, np.maximum(periods - length, teaches.argmax(axis=1)[:, None]), 1)
        chances = teaches * 0.5**age * np.sqrt(baseline.factors.frame.scale.size[rows, None] * before)
        inputs, targets = (torch.as_tensor(each, device=device).flatten(0, 1) for each in (found.inputs, wanted))
        return cls(
            inputs, targets, torch.as_tensor(codes[rows], device=device), chances, length, bool(found.units.any())
        )

    def count(self, first: int, stop: int) -> int:
        """The windows that end between these periods."""
        return int(np.count_nonzero(self.chances[:, first:stop]))

    def draw(self, first: int, stop: int, count: int, rng: np.random.Generator) -> Ints:
        """The last cells of some of those."""
        chances = np.cumsum(self.chances[:, first:stop])
        drawn = np.searchsorted(chances, (np.arange(count) + rng.random()) / count * chances[-1])
        series, period = np.divmod(rng.permutation(drawn), stop - first)
        return np.asarray(series * self.chances.shape[1] + first + period)

    def cut(self, ends: Ints, first: int = 0) -> Windows:
        """The periods before `first` teach nothing, nor does a window's first quarter, which warms the network up."""
        periods, last = self.chances.shape[1], torch.as_tensor(ends, device=self.inputs.device)
        back = torch.arange(self.length - 1, -1, -1, device=last.device)[:, None]
        period = last % periods - back
        cells = (last - last % periods + period.clamp(min=0)).ravel()
        inputs, targets = (each.index_select(0, cells).view(*period.shape, -1) for each in (self.inputs, self.targets))
        targets[..., 3] *= (period >= first) & (back < self.length - self.length // 4)
        return Windows(inputs, targets, self.labels[last // periods], self.counts)

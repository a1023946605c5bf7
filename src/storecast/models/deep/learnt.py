"""What a recurrent model keeps of a fit, and what it predicts."""

from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats, Mask, Rows
from storecast.core.distributions import Dependence
from storecast.core.extras import require
from storecast.core.notes import Note, counted
from storecast.core.panel import Panel
from storecast.models.base import Learnt
from storecast.models.baseline.factors import Factors, Kept
from storecast.models.deep.sequences import Layout


@dataclass(frozen=True, eq=False)
class Trained:
    layout: Layout
    weights: bytes  # safetensors
    epochs: int  # of the first training, up to its best
    until: int  # the end of the sales that it has seen, in hours since 1970
    series: int  # that had reported by then
    device: str


@dataclass(frozen=True, eq=False)
class Marginals:
    """For each series and date, the network's own distribution with the mean and variance of all its paths."""

    factors: Factors
    centre: Floats  # (series, horizon): the mean, in sizes and with the offset
    scatter: Floats
    tails: Floats
    units: Floats  # (series,)
    dependence: Dependence

    @property
    def mean(self) -> Floats:
        return (self.centre - self.factors.offset[:, None]) * self.factors.frame.scale.size[:, None]

    @property
    def whole(self) -> Mask:
        return self.factors.frame.scale.counted

    def at(self, rows: Rows, scores: Floats) -> Floats:
        from storecast.models.deep.output import draw

        scores = np.ascontiguousarray(scores, np.float64)
        drawn = draw(self.centre[rows], self.scatter[rows], self.tails[rows], self.units[rows], scores)
        return (drawn - self.factors.offset[rows, None, None]) * self.factors.frame.scale.size[rows, None, None]


@dataclass(frozen=True, eq=False)
class LearntNetwork(Learnt):
    factors: Factors
    trained: Trained
    state: Floats  # (series, 2, layers, cells): the network's, after the context
    embedded: Floats  # (series, embedding)
    memories: Floats
    surprises: Floats  # (series, the longest lag)
    units: Floats  # (series,)
    closed: Mask  # (series, horizon): as far as could be told at the fit
    shocks: Floats
    with_opening: bool
    paths: int
    seed: int
    kept: Kept | None = None

    @property
    def notes(self) -> tuple[Note, ...]:
        trained, where = self.trained, "GPU" if self.trained.device == "cuda" else "CPU"
        blind = (
            Note("sales_only", "lstm reads only the sales, and no influencers or holidays"),
        ) * trained.layout.plain
        if not trained.epochs:
            return *blind, Note("untrained", "training gained nothing on the last dates, so the network is untrained")
        return *blind, Note("trained", f"the network was best after {counted(trained.epochs, 'epoch')}, on the {where}")

    def predict(self, panel: Panel) -> Marginals:
        require("deep", "a recurrent model")
        from storecast.models.deep.sampling import sample

        return sample(self, panel)

"""The settings of the two recurrent models."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from storecast.core.panel import Panel
from storecast.core.settings import Search
from storecast.models.base import Model
from storecast.models.deep.learnt import LearntNetwork

if TYPE_CHECKING:
    from storecast.models.baseline.fitting import Baseline


class Recurrent(Model):
    context: Annotated[int, Search(16, 150, log=True)] = Field(
        default=24, ge=2, le=2000, description="The periods that the network reads before it forecasts."
    )
    cells: int = Field(default=16, ge=1, le=1024, description="In each layer.")
    layers: int = Field(default=1, ge=1, le=8, description="Of the LSTM.")
    batch: Annotated[int, Search(choices=(256, 512, 1024, 2048))] = Field(
        default=128, ge=1, le=65_536, description="The most windows in one step of training."
    )
    learning_rate: Annotated[float, Search(1e-4, 0.1, log=True)] = Field(
        default=0.01, gt=0, le=1, description="Adam's."
    )
    epochs: int = Field(default=250, ge=1, le=250, description="The most epochs.")
    patience: int = Field(default=3, ge=1, description="Stop after this many epochs with no gain on held-out dates.")
    paths: int = Field(default=32, ge=2, le=1024, description="The sample paths of each series.")
    seed: int = Field(default=0, ge=0, lt=2**32, description="For the first weights, the windows and the paths.")
    gpu: bool = Field(default=True, description="Train on a CUDA device, where there is one.")
    takes_gaps: ClassVar[bool] = True
    plain: ClassVar[bool] = False

    @property
    def extras(self) -> tuple[str, ...]:
        return ("deep",)

    @property
    def embedded(self) -> int:
        return 0

    def learn(self, panel: Panel, horizon: int) -> LearntNetwork:
        return self.relearn(panel, horizon, None)

    def relearn(self, panel: Panel, horizon: int, earlier: LearntNetwork | None) -> LearntNetwork:
        from storecast.models.baseline.fitting import bare_baseline
        from storecast.models.baseline.keeping import current_baseline

        if self.plain:
            return self.learn_from(bare_baseline(panel, horizon), earlier)
        baseline, kept = current_baseline(
            panel, horizon, *((earlier.factors.blend, earlier.kept) if earlier else (None, None))
        )
        return replace(self.learn_from(baseline, earlier), kept=kept)

    def learn_from(self, baseline: "Baseline", earlier: LearntNetwork | None = None) -> LearntNetwork:
        from storecast.models.deep.fitting import fit_network

        return fit_network(self, baseline, earlier.trained if earlier else None)


class DeepAR(Recurrent):
    """One autoregressive network for all series, with their labels, lags, calendar and influencers. Needs [deep]."""

    embedding: int = Field(default=4, ge=0, le=256, description="The size of each label's embedding.")

    @property
    def embedded(self) -> int:
        return self.embedding


class LSTM(Recurrent):
    """A plain recurrent network, which reads nothing but the sales. Needs [deep]."""

    plain: ClassVar[bool] = True

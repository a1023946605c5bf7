"""The settings of the structural model."""

from typing import Annotated, ClassVar

from pydantic import Field

from storecast.core.panel import Panel
from storecast.core.settings import Search
from storecast.models.base import Model
from storecast.models.structural.learnt import LearntStructural


class Structural(Model):
    """Trend with change points, seasons, holidays and influencers, by variational Bayesian inference."""

    changepoints: Annotated[int, Search(0, 40)] = Field(
        default=15, ge=0, le=100, description="Dates, evenly spread over the history, at which the trend may bend."
    )
    harmonics: Annotated[int | None, Search(choices=(None, 2, 4, 6, 10, 20))] = Field(
        default=None, ge=0, le=100, description="Fourier pairs in the yearly season. By default, what suits the step."
    )
    damping: Annotated[float, Search(0.05, 1.0)] = Field(
        default=0.6, gt=0, le=1, description="The share of the trend's slope that is left after a year."
    )
    plain: bool = Field(
        default=False,
        description="The textbook model: additive, undamped, with independent Gaussian noise and no pooling.",
    )
    minibatch: int | None = Field(
        default=None,
        ge=100,
        description="For a very long series: learn from this many periods at a time, and stop early.",
    )
    takes_gaps: ClassVar[bool] = True

    @property
    def cleans(self) -> bool:
        return super().cleans and not self.plain

    def learn(self, panel: Panel, horizon: int) -> LearntStructural:
        return self.relearn(panel, horizon, None)

    def relearn(self, panel: Panel, horizon: int, earlier: LearntStructural | None) -> LearntStructural:
        from storecast.models.structural.fitting import fit_panel
        from storecast.models.structural.online import update

        return update(self, panel, horizon, earlier) if earlier else fit_panel(self, panel, horizon, None)


class StructuralMCMC(Structural):
    """The same model, with its posterior drawn by a Gibbs sampler. Needs [baselines]."""

    chains: int = Field(default=4, ge=2, le=64, description="Each starts from its own random point.")
    draws: int = Field(
        default=1000, ge=10, le=1_000_000, description="Of each chain, after a fifth as many to warm up."
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="Of the chains.")

    @property
    def extras(self) -> tuple[str, ...]:
        return ("baselines",)

    @property
    def brief(self) -> Structural:
        return Structural(**{name: value for name, value in self if name in Structural.model_fields})

    def relearn(self, panel: Panel, horizon: int, earlier: LearntStructural | None) -> LearntStructural:
        from storecast.models.structural.fitting import fit_panel
        from storecast.models.structural.sampling import Sampler

        sampler = Sampler(self.chains, self.draws, self.seed)
        return fit_panel(self, panel, horizon, earlier.pool if earlier else None, anchored=False, sampler=sampler)

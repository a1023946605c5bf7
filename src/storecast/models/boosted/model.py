"""The settings of the boosted model."""

from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from storecast.core.panel import Panel
from storecast.core.settings import Search
from storecast.models.base import Model
from storecast.models.boosted.learnt import LearntBoosted

if TYPE_CHECKING:
    from storecast.models.baseline.fitting import Baseline, BlockFit


class Boosted(Model):
    """LightGBM over all series and all steps, correcting a base of level, pooled season, holidays and influencers."""

    trees: Annotated[int | None, Search(choices=(None, 0, 50, 200, 600))] = Field(
        default=None, ge=0, le=5000, description="By default up to 350, by how many dates and values there are."
    )
    leaves: Annotated[int, Search(8, 128, log=True)] = Field(default=48, ge=2, le=1024, description="Of each tree.")
    learning_rate: Annotated[float, Search(0.01, 0.3, log=True)] = Field(
        default=0.07, gt=0, le=1, description="The share of each tree that is taken."
    )
    rows: int = Field(default=50_000, ge=100, le=5_000_000, description="The most past forecasts to learn from.")
    takes_gaps: ClassVar[bool] = True

    def learn(self, panel: Panel, horizon: int) -> LearntBoosted:
        return self.relearn(panel, horizon, None)

    def relearn(self, panel: Panel, horizon: int, earlier: LearntBoosted | None) -> LearntBoosted:
        from storecast.models.baseline.fitting import fit_baseline

        baseline = fit_baseline(panel, horizon, earlier.factors.blend if earlier else None)
        return baseline.by_blocks(self.of_blocks(baseline, earlier))

    def of_blocks(self, baseline: "Baseline", earlier: LearntBoosted | None) -> "BlockFit[LearntBoosted]":
        from storecast.models.boosted.training import trained

        return trained(self, baseline, earlier.corrector if earlier else None)

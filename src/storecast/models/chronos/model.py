"""The settings of the pretrained model, and what it keeps of a fit."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar, TypeAlias

import numpy as np
from pydantic import Field

from storecast.core.arrays import Floats, Mask
from storecast.core.extras import require
from storecast.core.panel import Panel
from storecast.core.settings import Search
from storecast.models.base import Learnt, Model
from storecast.models.boosted.corrector import rounded
from storecast.models.tabled import Tabled

CHECKPOINT = "amazon/chronos-2"
Checkpoint: TypeAlias = Annotated[
    str, Field(min_length=1, description="Chronos-2's name on the Hugging Face Hub, or a folder with its files.")
]


@dataclass(frozen=True, eq=False)
class Source:
    checkpoint: str
    gpu: bool

    @cached_property
    def answers(self) -> dict[bytes, Floats]:
        """By a digest of the question. A what-if or an update asks again only about the series that it changes."""
        return {}


@dataclass(frozen=True, eq=False)
class LearntChronos(Learnt):
    source: Source
    periods: int
    horizon: int
    context: Floats  # (series, the last periods), in sizes
    size: Floats  # (series,)
    whole: Mask
    signed: Mask

    def predict(self, panel: Panel) -> Tabled:
        require("pretrained", "chronos")
        from storecast.models.chronos.asking import ask

        return ask(self, panel)


class Chronos(Model):
    """Amazon's pretrained Chronos-2, given the sales, influencers and holidays. Needs [pretrained]."""

    checkpoint: Checkpoint = CHECKPOINT
    context: Annotated[int, Search(64, 2048, log=True)] = Field(
        default=1024, ge=8, le=8192, description="The most periods of history that it reads."
    )
    gpu: bool = Field(default=True, description="Run on a CUDA device, where there is one.")
    takes_gaps: ClassVar[bool] = True

    @property
    def extras(self) -> tuple[str, ...]:
        return ("pretrained",)

    def learn(self, panel: Panel, horizon: int) -> LearntChronos:
        return self.relearn(panel, horizon, None)

    def relearn(self, panel: Panel, horizon: int, earlier: LearntChronos | None) -> LearntChronos:
        from storecast.models.chronos.loading import pipeline
        from storecast.models.frame import FARTHEST
        from storecast.models.scale import SIGNED, scale_panel

        folder = Path(self.checkpoint).expanduser()
        source = Source(str(folder.resolve()) if folder.is_dir() else self.checkpoint, self.gpu)
        pipeline(source.checkpoint, source.gpu)  # fails now, and not at the forecast
        scale, known = scale_panel(panel, linear=True).scale, ~np.isnan(panel.sales)
        context = (panel.sales[:, -self.context :] / scale.size[:, None]).clip(-FARTHEST, FARTHEST)
        signed = (panel.sales < 0).sum(axis=1) >= SIGNED * known.sum(axis=1)
        source = earlier.source if earlier and earlier.periods == panel.periods else source
        return LearntChronos(
            source, panel.periods, horizon, rounded(context).astype(np.float32), scale.size, scale.counted, signed
        )

"""The ensemble: its settings, and what it keeps of a fit."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, get_args

import numpy as np
from pydantic import BeforeValidator, Field

from storecast.core.account import Account
from storecast.core.arrays import Floats, einsum
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.settings import Search, split_commas
from storecast.core.threads import map_blocks
from storecast.core.workings import Draws
from storecast.models.auto.blending import Votes, widened
from storecast.models.auto.members import CORE, GUESTS, LearntMembers, Members, usual_weights
from storecast.models.auto.rehearsal import rehearse
from storecast.models.auto.tuning import Tuning, tune
from storecast.models.base import Learnt, Model
from storecast.models.chronos.model import CHECKPOINT, Checkpoint
from storecast.models.registry import model_class
from storecast.models.tabled import SCORES, Tabled

BLOCK_CELLS = 2_000
REHEARSED_ROWS = 20_000
Member = Literal["boosted", "theta", "intermittent", "smoothing"]


@dataclass(frozen=True, eq=False)
class LearntAuto(Learnt):
    members: LearntMembers
    tuning: Tuning

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.tuning.notes + self.members.structural.notes

    def draws(self, panel: Panel, count: int, seed: int) -> dict[str, Draws]:
        return self.members.structural.draws(panel, count, seed)

    def predict(self, panel: Panel) -> Tabled:
        predictions, slow = self.members.predictions(panel), self.members.slow
        mean: Floats = np.empty(predictions[0].mean.shape)
        scale = self.members.structural.scale
        table, widths = np.empty((*mean.shape, len(SCORES))), self.tuning.widths_over(mean.shape[1])

        def blend(rows: slice) -> None:
            votes, weights = Votes.of(predictions, self.members.trust, rows), self.tuning.weights[1 * slow[rows]]
            mean[rows] = einsum("sm,msh->sh", weights, votes.means)
            quantiles = einsum("sm,mshk->shk", weights, votes.quantiles)
            table[rows] = widened(quantiles, np.where(slow[rows, None], 1, widths))

        map_blocks(blend, len(mean), max(BLOCK_CELLS // mean.shape[1], 1))
        return Tabled(mean, table, scale.counted, predictions[0].dependence)

    def account(self, panel: Panel) -> Account:
        methods = [_method(weights, self.members.names) for weights in self.tuning.weights]
        return replace(
            self.members.structural.account(panel), methods=[methods[slow] for slow in self.members.slow.tolist()]
        )


class Auto(Model):
    """A blend of the core models, weighted and calibrated by a backtest of its own."""

    without: Annotated[
        tuple[Member, ...],
        BeforeValidator(split_commas),
        Search(choices=((), *get_args(Member), ("theta", "intermittent"))),
    ] = Field(default=(), description="Members to leave out: boosted, theta, intermittent, smoothing.")
    also: Annotated[tuple[Literal["deepar", "chronos"], ...], BeforeValidator(split_commas)] = Field(
        default=(), description="Further members, which are slower and need their extras: deepar, chronos."
    )
    checkpoint: Checkpoint = CHECKPOINT
    seed: int = Field(default=0, ge=0, lt=2**32, description="Of deepar, if that is a member.")
    backtest: Annotated[bool, Search(choices=(True, False))] = Field(
        default=True, description="Learn weights and ranges from a backtest, or take the usual ones."
    )
    takes_gaps: ClassVar[bool] = True

    @property
    def extras(self) -> tuple[str, ...]:
        return tuple(extra for name in self.also for extra in model_class(name)().extras)

    @property
    def brief(self) -> "Auto":
        return self.model_copy(update={"backtest": False})

    def learn(self, panel: Panel, horizon: int) -> LearntAuto:
        return self.relearn(panel, horizon, None)

    def relearn(self, panel: Panel, horizon: int, earlier: LearntAuto | None) -> LearntAuto:
        names = tuple(
            name for name in (*CORE, *GUESTS) if name not in self.without and (name in CORE or name in self.also)
        )
        troupe = Members(names=names, checkpoint=self.checkpoint, seed=self.seed, cleaning=self.cleaning)
        members = troupe.relearn(panel, horizon, earlier.members if earlier else None)
        if earlier:
            return LearntAuto(members, earlier.tuning)
        understudies = troupe.model_copy(update={"rows": REHEARSED_ROWS})
        rehearsal = rehearse(understudies, panel, horizon) if self.backtest else None
        return LearntAuto(
            members, tune(usual_weights(panel.calendar.step, members.names), rehearsal, panel.calendar.step)
        )


def _method(weights: Floats, names: tuple[str, ...]) -> str:
    parts = [f"{names[i]} {weights[i]:.0%}" for i in np.argsort(-weights, kind="stable") if weights[i] >= 0.005]
    return f"The forecast blends {', '.join(parts)}. The components are the structural model's."

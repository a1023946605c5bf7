"""The members of the ensemble, fitted side by side."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from storecast.core.arrays import Floats, Mask, PerSeries
from storecast.core.distributions import Prediction
from storecast.core.panel import Panel
from storecast.core.steps import Step
from storecast.models.base import Learnt, Model
from storecast.models.baseline.factors import Kept
from storecast.models.boosted.learnt import LearntBoosted
from storecast.models.boosted.model import Boosted
from storecast.models.chronos.model import CHECKPOINT, Chronos, LearntChronos
from storecast.models.deep.learnt import LearntNetwork
from storecast.models.deep.model import DeepAR
from storecast.models.intermittent import Intermittent, LearntIntermittent
from storecast.models.smoothing.learnt import LearntSmoothing
from storecast.models.smoothing.model import Smoothing
from storecast.models.structural.learnt import LearntStructural
from storecast.models.structural.model import Structural
from storecast.models.theta import LearntTheta, Theta

GUESTS = {"deepar": 0.4, "chronos": 0.3}  # on request only, each with its weight beside the core's 1
CORE = ("structural", "boosted", "theta", "intermittent", "smoothing")
FEW_SALES = 6
YEARS_REREAD = 3  # in the update of a large panel, for levels that have long forgotten the rest
# The weights before any backtest, for steady series and for slow movers. Smoothing learns a season from its own series
# alone, which pays for 12 places, and not for 52 or for days with their holidays.
_FINE = ((0.48, 0.46, 0.02, 0.04, 0), (0.3, 0.55, 0.03, 0.12, 0))
_WEEKLY = ((0.56, 0.3, 0.04, 0.1, 0), (0.25, 0.45, 0.05, 0.25, 0))
_COARSE = ((0.38, 0.24, 0.1, 0.01, 0.27), (0.15, 0.55, 0.05, 0.2, 0.05))


def usual_weights(step: Step, names: tuple[str, ...]) -> Floats:
    """(kinds, names)."""
    core = dict(zip(CORE, np.array({"hour": _FINE, "day": _FINE, "week": _WEEKLY}.get(step, _COARSE)).T, strict=True))
    weights = np.column_stack([core[name] if name in core else np.full(2, GUESTS[name]) for name in names])
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    return shares


@dataclass(frozen=True, eq=False)
class LearntMembers(Learnt):
    structural: LearntStructural
    boosted: LearntBoosted | None
    theta: LearntTheta | None
    intermittent: LearntIntermittent | None
    smoothing: LearntSmoothing | None
    deepar: LearntNetwork | None
    chronos: LearntChronos | None
    kept: Kept | None
    trust: Floats  # (series,), in all but the first, which alone is made for a series that has hardly sold

    @property
    def slow(self) -> Mask:
        """(series,): the kind of each."""
        return self.structural.scale.lumpy

    def predict(self, panel: Panel) -> Prediction:
        return self.structural.predict(panel)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in (*CORE, *GUESTS) if getattr(self, name))

    def predictions(self, panel: Panel) -> list[Prediction]:
        return [getattr(self, name).predict(panel) for name in self.names]


@dataclass(frozen=True, eq=False)
class _Trio(PerSeries):
    """Those that read the same adjusted history, which is then made only once."""

    boosted: Any
    theta: Any
    intermittent: Any


class Members(Model):
    names: tuple[str, ...] = CORE
    checkpoint: str = CHECKPOINT
    seed: int = 0
    rows: int = Boosted().rows
    takes_gaps: ClassVar[bool] = True

    def learn(self, panel: Panel, horizon: int) -> LearntMembers:
        return self.relearn(panel, horizon, None)

    def relearn(self, panel: Panel, horizon: int, earlier: LearntMembers | None) -> LearntMembers:
        from storecast.models.baseline.keeping import current_baseline

        used = usual_weights(panel.calendar.step, self.names).sum(axis=0).tolist()
        wanted = {name for name, has_weight in zip(self.names, used, strict=True) if has_weight}
        trained = earlier.boosted if earlier else None
        adjusted = earlier and (earlier.boosted or earlier.theta or earlier.intermittent or earlier.deepar)
        blend = adjusted.factors.blend if adjusted else None
        baseline, kept = current_baseline(panel, horizon, blend, earlier.kept if earlier else None)
        boosted = Boosted(rows=self.rows).of_blocks(baseline, trained) if "boosted" in wanted else None
        theta = Theta().of_blocks(baseline) if "theta" in wanted else None
        intermittent = Intermittent().of_blocks(baseline) if "intermittent" in wanted else None
        trio = baseline.by_blocks(
            lambda *block: _Trio(
                boosted and boosted(*block), theta and theta(*block), intermittent and intermittent(*block)
            ),
            max(panel.periods - max(YEARS_REREAD * panel.calendar.year_lag, 150), 0) if earlier and kept else 0,
        )
        return LearntMembers(
            Structural().relearn(panel, horizon, earlier.structural if earlier else None),
            trio.boosted,
            trio.theta,
            trio.intermittent,
            Smoothing().learn(panel, horizon) if "smoothing" in wanted else None,
            DeepAR(seed=self.seed).learn_from(baseline, earlier.deepar if earlier else None)
            if "deepar" in wanted
            else None,
            Chronos(checkpoint=self.checkpoint).relearn(panel, horizon, earlier.chronos if earlier else None)
            if "chronos" in wanted
            else None,
            kept,
            _trust(panel.sales),
        )


def _trust(sales: Floats) -> Floats:
    """The rarer its sales, the more of them a series needs. Those of other series help, since the members pool."""
    known = sales.shape[1] - np.isnan(sales).sum(axis=1)
    sold = known - (sales == 0).sum(axis=1)
    evidence = (sold + 0.2 * (sold.sum() - sold)) * np.maximum(sold / np.maximum(known, 1), 0.1) / FEW_SALES
    trust: Floats = 1 - np.exp(-(np.minimum(evidence, 10) ** 2))
    return trust

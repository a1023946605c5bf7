"""Breaking down the series of any fitted model, whether or not it has components of its own."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from storecast.cleaning.typos import without_typos
from storecast.core.account import TREND, Account, gathered
from storecast.core.arrays import Floats, Mask, known_mean
from storecast.core.errors import InputError
from storecast.core.panel import Panel
from storecast.core.workings import Draws
from storecast.explanation.breakdown import Breakdown
from storecast.models.structural.learnt import NO_POOL
from storecast.models.structural.model import Structural

if TYPE_CHECKING:
    from storecast.models.fitted import FittedModel


def break_down(fitted: "FittedModel", mean: Floats) -> Breakdown:
    assert fitted.outlook
    panel, modelled = fitted.outlook.panel, fitted.modelled
    panel = replace(panel, influencers=without_typos(panel)[0]) if fitted.model.cleans else panel
    sound = panel.without(fitted.set_aside)
    accounts: list[tuple[Mask, Account]] = [
        (~modelled, _flat(sound.sales[~modelled], mean[~modelled], fitted.new[~modelled]))
    ]
    if fitted.learnt and modelled.any():
        taught = sound.take(np.flatnonzero(modelled))
        accounts.append(
            (modelled, fitted.learnt.account(taught) or _borrowed(taught, fitted.horizon, fitted.model.name))
        )
    return Breakdown(panel, mean, fitted.outlook.closed, fitted.set_aside, gathered(len(panel), accounts))


def draw(fitted: "FittedModel", count: int, seed: int) -> dict[str, Draws]:
    """Of a fit's one series, by each method."""
    assert fitted.outlook
    panel = fitted.outlook.panel.without(fitted.set_aside)
    if not fitted.learnt or not fitted.modelled.all() or not (draws := fitted.learnt.draws(panel, count, seed)):
        raise InputError(
            f"{fitted.model.name} has no posterior for this series.",
            "It takes auto, structural or structural-mcmc, and a series with enough sales to model.",
        )
    return draws


def _flat(sales: Floats, mean: Floats, new: Mask) -> Account:
    """Of series that no model was asked about."""
    ahead = known_mean(np.where(mean != 0, mean, np.nan), 0)
    past = np.where(np.isnan(sales).all(axis=1), ahead, known_mean(sales, 0))
    trend = np.repeat(np.column_stack([past, ahead]), [sales.shape[1], mean.shape[1]], axis=1)
    reasons = ("The sales have stopped or never change", "There are too few sales to learn from")
    return Account({TREND: trend}, methods=[f"{reasons[each]}, so no model was fitted." for each in new.tolist()])


def _borrowed(panel: Panel, horizon: int, name: str) -> Account:
    """Nothing is pooled, so that a series is explained in the same way whichever others are asked for."""
    from storecast.models.structural.fitting import fit_panel

    account = fit_panel(Structural(), panel, horizon, NO_POOL, anchored=False).account(panel)
    method = f"{name} has no components of its own, so these are the structural model's."
    return replace(account, methods=[method] * len(panel), workings=())

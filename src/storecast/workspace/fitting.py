"""The model of a run: which settings it has, and whether it goes on from the last fit or starts anew."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from pydantic import BaseModel

from storecast.api.choosing import changed, choose_first
from storecast.api.options import WorkspaceOptions
from storecast.cluster.fitting import fit_on
from storecast.core.errors import InputError
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.places import place
from storecast.models.base import Model
from storecast.models.fitted import FittedModel, fit
from storecast.models.loading import load
from storecast.models.parted import fit_parts
from storecast.models.registry import DEFAULT
from storecast.workspace.issued import Shape
from storecast.workspace.store import Store

Fit: TypeAlias = Callable[[Model, Panel, int, FittedModel | None], FittedModel]


class Lineage(BaseModel, frozen=True):
    configured: dict[str, Any]  # the model of storecast.toml
    settings: list[str]  # in use, which are others once a challenger has been promoted
    data: dict[str, Any]  # the other settings that shape a fit
    periods: int  # of the history at the last fit from nothing
    batches: list[int]  # the events and disruptions that it knew of
    removed: int  # how many batches had been taken back
    challenged: int | None = None  # the periods when a challenger last lost


def configured_model(options: WorkspaceOptions) -> Model:
    """Declaring one disruption does not end the search for others, as it does in a single forecast."""
    model = choose_first(options.model or DEFAULT, options)
    assert isinstance(model, Model)
    if model.cleaning and model.cleaning.detect is None:
        return changed(model, {"cleaning": model.cleaning.model_copy(update={"detect": True})})
    return model


def identity(model: Model) -> dict[str, Any]:
    return {"name": model.name} | model.model_dump(mode="json", warnings=False)


def model_in_use(store: Store, configured: Model) -> Model:
    """A promotion holds until the user changes the model's settings."""
    promoted = store.database.fact("promoted")
    if not promoted or promoted["configured"] != identity(configured):
        return configured
    return changed(
        type(configured)(cleaning=configured.cleaning), dict(each.split("=", 1) for each in promoted["settings"])
    )


def fitter(store: Store, options: WorkspaceOptions, client: Any) -> Fit:
    """The workers of a cluster get their partitions through a folder beside the tables."""
    if not (by := options.partition_by):
        return fit
    if client is None:
        return lambda model, panel, horizon, earlier: fit_parts(model, panel, horizon, by, earlier)
    work_dir = place(options.work_dir) if options.work_dir else store.work
    return lambda model, panel, horizon, earlier: fit_on(client, work_dir, model, panel, horizon, by, earlier)


def fitted_for(
    store: Store, model: Model, panel: Panel, horizon: int, lineage: Lineage, base: Any, fit: Fit
) -> tuple[FittedModel, Lineage]:
    """An update of the `base` run's fit, unless that is a quarter old or rests on something that has changed."""
    notes: tuple[Note, ...] = ()
    if base and (before := Lineage(**base.fit)) and (shape := Shape(**base.shape)):
        same = all(
            getattr(before, name) == getattr(lineage, name)
            for name in ("configured", "settings", "data", "batches", "removed")
        )
        due = before.periods + max(panel.calendar.year_lag // 4, 2)
        if same and shape.start_in(panel.calendar) == shape.periods <= panel.periods < due:
            try:
                earlier = load(store.model_path(base.id), mapped=True)
            except InputError:
                notes = (Note("refitted", f"the model of run {base.id} is gone, so this one is fitted anew"),)
            else:
                if _columns(earlier.panel) == _columns(panel):
                    return fit(model, panel, horizon, earlier), lineage.model_copy(update={"periods": before.periods})
    fitted = fit(model, panel, horizon, None)
    return replace(fitted, notes=notes + fitted.notes), lineage


def _columns(panel: Panel) -> list[Any]:
    return [
        [(each.name, each.observed) for each in panel.influencers],
        [label.name for label in panel.labels.columns],
        bool(panel.country),
    ]

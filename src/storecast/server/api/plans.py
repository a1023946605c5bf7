"""What planners know: overrides, events and disruptions."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from storecast.api.options import OverrideOptions
from storecast.core.errors import InputError
from storecast.server.api.admission import Planner, Reader
from storecast.server.api.paging import (
    LISTED,
    PREFIX,
    Number,
    Page,
    filters,
    listed,
)

Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]


router = APIRouter(prefix=PREFIX)


class Labelled(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    series: dict[Text, Text | Annotated[list[Text], Field(min_length=1, max_length=100)]] = Field(
        default={}, max_length=4, description="Keys or attributes. By default, all series."
    )
    start: Text
    end: Text | None = None

    def pairs(self) -> list[tuple[str, str]]:
        return [
            (name, one) for name, each in self.series.items() for one in ([each] if isinstance(each, str) else each)
        ]


class Override(Labelled):
    value: float | None = Field(default=None, description=OverrideOptions.model_fields["value"].description)
    scale: float | None = Field(default=None, description=OverrideOptions.model_fields["scale"].description)
    reason: str


class Event(Labelled):
    name: Text


@router.get("/overrides", responses=LISTED)
def get_overrides(request: Request, desk: Reader, page: Page = 1) -> Response:
    """Those that stand, and reach the published forecast's dates or later ones."""
    if not desk.live.current():
        return JSONResponse([])
    view, _, rows = desk.chosen(filters(request))
    return listed(request, [_override(each) for each in desk.overrides(view, rows)], page)


@router.post("/overrides", status_code=201)
def post_override(desk: Planner, override: Override) -> dict[str, int]:
    """Set or scale a series, or a total that is then shared out. A token's scope narrows it."""
    return {"id": desk.override(override.pairs(), [OverrideOptions(**override.model_dump(exclude={"series"}))])[0]}


@router.delete("/overrides/{number}", status_code=204)
def delete_override(desk: Planner, number: Number) -> None:
    try:
        desk.withdraw(number)
    except InputError as error:
        raise HTTPException(404, error.problem) from None


@router.post("/events", status_code=201)
def post_event(desk: Planner, event: Event) -> dict[str, list[int]]:
    """It counts from the next run on."""
    return {"batches": list(desk.declare("events", event.name, event.start, event.end, event.pairs()).batches)}


@router.post("/disruptions", status_code=201)
def post_disruption(desk: Planner, span: Labelled) -> dict[str, list[int]]:
    """It counts from the next run on."""
    return {"batches": list(desk.declare("disruptions", "", span.start, span.end, span.pairs()).batches)}


def _override(row: Any) -> dict[str, Any]:
    own = {name: getattr(row, name) for name in ("value", "scale", "reason", "by", "at")}
    return {"id": row.id, "series": row.labels, "start": row.first, "end": row.last} | own

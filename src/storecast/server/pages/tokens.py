"""Making and revoking tokens."""

from typing import Annotated, Any

from fastapi import APIRouter, Response

from storecast.api.options import TokenOptions
from storecast.core.errors import InputError
from storecast.server.pages.frame import Visit, visiting
from storecast.server.pages.typed import typed_number
from storecast.workspace import tokens
from storecast.workspace.status import Status

Admin = Annotated[Visit, visiting("admin", whole=True)]
router = APIRouter()


@router.get("/tokens")
def listed(visit: Admin) -> Response:
    return _page(visit)


@router.post("/tokens")
def create(visit: Admin) -> Response:
    try:
        typed: dict[str, Any] = {name: text for name in TokenOptions.model_fields if (text := visit.field(name))}
        options = TokenOptions(**typed)
        return _page(visit, tokens.create(visit.live.store, options, visit.caller.name))
    except InputError as error:
        return _page(visit, problem=str(error))


@router.post("/tokens/revoke")
def revoke(visit: Admin) -> Response:
    said = tokens.revoke(visit.live.store, int(typed_number(visit.field("number"))), visit.caller.name)
    visit.live.door.refresh()
    return visit.done("/tokens", said)


def _page(visit: Visit, token: str = "", problem: str = "") -> Response:
    valid = [each for each in Status(visit.live.store).tokens.reverse().to_dicts() if not each["revoked_at"]]
    base, typed = str(visit.request.base_url), visit.field if problem else lambda _: ""
    return visit.page(
        "tokens.html", 422 if problem else 200, tokens=valid, token=token, base=base, problem=problem, typed=typed
    )

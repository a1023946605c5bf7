"""Who may call a route."""

from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from storecast.server.actions import Desk
from storecast.server.live import Live

BEARER = HTTPBearer(auto_error=False, description="From `storecast workspace token`.")


async def admitted(request: Request, right: str, whole: bool = False) -> Desk:
    live: Live = request.app.state.live
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    caller = await live.door.caller(
        token.strip() if scheme.lower() == "bearer" else None, request.client.host if request.client else ""
    )
    if not caller:
        raise HTTPException(
            401, "This needs a valid token, as Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
        )
    request.scope["token"] = caller.id
    caller.need(right, whole)
    return Desk(live, caller)


def needing(right: str, whole: bool = False) -> Any:
    async def desk(request: Request, _: Annotated[Any, Depends(BEARER)]) -> Desk:
        return await admitted(request, right, whole)

    return Depends(desk)


Reader = Annotated[Desk, needing("read")]
Planner = Annotated[Desk, needing("plan")]
Chief = Annotated[Desk, needing("plan", whole=True)]


Overseer = Annotated[Desk, needing("read", whole=True)]

"""Signing in with a token, and out."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from storecast.server.pages.frame import Anyone, cookie_name, set_cookie

SECONDS = 30 * 24 * 3600
router = APIRouter()


@router.api_route("/signin", methods=["GET", "POST"])
async def sign_in(request: Request) -> Response:
    token = request.query_params.get("token", "")
    if request.method == "POST":
        if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            raise HTTPException(403, "Sign in from this site's own page.")
        async with request.form(max_files=0) as form:
            token = str(form.get("token", "")).strip().rpartition("token=")[2]  # a whole link will do
    if not await request.app.state.live.door.caller(token, request.client.host if request.client else ""):
        raise HTTPException(401, "That token is not valid, or has been revoked." if token else "")
    set_cookie(request, response := RedirectResponse("/", 303), cookie_name(request), token, SECONDS)
    return response


@router.post("/signout")
def sign_out(visit: Anyone) -> Response:
    (response := visit.done("/signin")).delete_cookie(cookie_name(visit.request))
    return response

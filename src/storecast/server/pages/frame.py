"""What all pages share: the cookie, the check of forms, and the templates."""

import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlencode

import numpy as np
from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from pydantic_core import to_json

from storecast import __version__
from storecast.core.notes import counted
from storecast.report.blocks import Figure, amount, percent, short
from storecast.report.charts import TEMPLATE
from storecast.server.access import Caller, form_secret
from storecast.server.actions import Desk
from storecast.server.live import Live
from storecast.workspace.overview import share

SAID = "storecast-said"
OWN = re.compile(r"_(q|as|by|page|what|from|to|value|h\d+)")


def link(path: str, labels: Mapping[str, list[str]] | None = None, **own: Any) -> str:
    """A page's own parameters begin with an underscore, and the others are labels."""
    query = urlencode({**(labels or {}), **{f"_{name}": value for name, value in own.items() if value}}, doseq=True)
    return f"{path}?{query}" if query else path


def sentence(text: str) -> str:
    """With a capital, unless it begins with a name."""
    return (
        text[:1].upper() + text[1:]
        if re.match(r"(a|an|the|there|no|none|some|it|in|this|these|that|cannot) ", text)
        else text
    )


templates = Environment(
    loader=ChoiceLoader([PackageLoader("storecast.server"), PackageLoader("storecast.report", "assets")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {each.__name__: each for each in (amount, percent, short, share, counted, link, sentence)}
templates.globals |= {"kind_of": lambda block: type(block).__name__, "version": __version__}


@dataclass(frozen=True)
class Visit(Desk):
    request: Request
    secret: str
    form: Any  # what was posted

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [(name, value) for name, value in self.request.query_params.multi_items() if not OWN.fullmatch(name)]

    def asked(self, name: str) -> str:
        return self.request.query_params.get(f"_{name}", "").strip()[:200]

    def field(self, name: str) -> str:
        return value.strip().replace("\0", "") if isinstance(value := self.form.get(name), str) else ""

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        return _rendered(self.request, template, status, self.caller, self.secret, values)

    def done(self, path: str, said: str = "") -> Response:
        """So that reloading does not post again."""
        response = RedirectResponse(path, 303)
        if said:
            set_cookie(self.request, response, SAID, quote(said[:300]), 60)
        return response


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of a host."""
    return f"storecast-{request.app.state.live.store.id}"


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=request.url.scheme == "https")


def visiting(right: str | None, whole: bool = False) -> Any:
    async def visit(request: Request) -> Any:
        live: Live = request.app.state.live
        token = request.cookies.get(cookie_name(request))
        if not token or not (caller := await live.door.caller(token, request.client.host if request.client else "")):
            raise HTTPException(401, "")
        request.scope["token"], request.state.visitor = caller.id, (caller, secret := form_secret(token))
        if right:
            caller.need(right, whole)
        if request.method != "POST":
            yield Visit(live, caller, request, secret, {})
            return
        async with request.form(max_files=1) as form:
            if not hmac.compare_digest(str(form.get("secret")).encode(errors="replace"), secret.encode()):
                raise HTTPException(403, "This form did not come from these pages. Go back, reload, and try again.")
            yield Visit(live, caller, request, secret, form)

    return Depends(visit)


Anyone = Annotated[Visit, visiting(None)]
Reader = Annotated[Visit, visiting("read")]
Planner = Annotated[Visit, visiting("plan")]
Chief = Annotated[Visit, visiting("plan", whole=True)]


def error_page(request: Request, status: int, message: str, headers: Mapping[str, str] | None) -> Response:
    caller, secret = getattr(request.state, "visitor", (None, ""))
    response = _rendered(
        request, "signin.html" if status == 401 else "error.html", status, caller, secret, {"message": message}
    )
    response.headers.update(headers or {})
    return response


def _rendered(
    request: Request, template: str, status: int, caller: Caller | None, secret: str, values: dict[str, Any]
) -> Response:
    figures: list[Figure] = []

    def number_of(figure: Figure) -> int:
        figures.append(figure)
        return len(figures) - 1

    def charts() -> str:
        """With no < in it, it cannot end the element that it stands in."""
        packed = to_json({"figures": figures, "template": TEMPLATE}, inf_nan_mode="null", fallback=_listed)
        return packed.decode().replace("<", "\\u003c") if figures else ""

    said = unquote(request.cookies.get(SAID, ""))
    shared = {"caller": caller, "secret": secret, "path": request.url.path, "said": said, "status": status}
    shared["staffing"] = not (view := request.app.state.live.view) or len(view.issue.labels.keys) > 1
    response = HTMLResponse(
        templates.get_template(template).render(shared | values, number_of=number_of, charts=charts), status
    )
    if said:
        response.delete_cookie(SAID)
    return response


def _listed(values: Any) -> Any:
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, "m" if values.dtype == "M8[h]" else "D").tolist()
    return values.tolist()

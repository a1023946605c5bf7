import re

import polars as pl
import pytest
from made import shops, week, weeks

import storecast as sc
from storecast.server import api
from storecast.server.pages import ROUTERS

SALES, DAY = shops(), str(week(161))
ROW, SPAN = (
    {"store": "002", "dept": "ski", "date": str(week(160)), "sales": 5},
    {"series": {"store": "002"}, "start": DAY},
)
READ, PLAN, UPLOAD, ANY = {"viewer", "planner"}, {"planner"}, {"uploader", "planner"}, {"viewer", "planner", "uploader"}
# Each route: the roles beside admin that may, the request for store 002, and what a token for store 001 gets.
ROUTES = {
    "POST /api/v1/sales": (UPLOAD, {"json": [ROW]}, 403),
    "GET /api/v1/sales": (READ, {}, 403),
    "GET /api/v1/forecasts": (READ, {}, 403),
    "GET /api/v1/totals": (READ, {}, 403),
    "GET /api/v1/explanations": (READ, {}, 403),
    "GET /api/v1/overrides": (READ, {}, 403),
    "POST /api/v1/overrides": (PLAN, {"json": SPAN | {"scale": 2, "reason": "x"}}, 403),
    "DELETE /api/v1/overrides/{number}": (PLAN, {}, 403),
    "POST /api/v1/events": (PLAN, {"json": SPAN | {"name": "x"}}, 403),
    "POST /api/v1/disruptions": (PLAN, {"json": SPAN}, 403),
    "GET /api/v1/alerts": (READ, {}, 200),
    "GET /api/v1/runs": (READ, {}, 403),
    "POST /api/v1/runs": (PLAN, {}, 403),
    "GET /api/v1/runs/{number}": (READ, {}, 403),
    "POST /api/v1/runs/{number}/release": (PLAN, {}, 403),
    "POST /api/v1/runs/{number}/restore": (PLAN, {}, 403),
    "GET /metrics": (READ, {}, 403),
    "GET /": (ANY, {}, 200),
    "GET /browse": (READ, {}, 403),
    "GET /series": (READ, {}, 403),
    "POST /series/overrides": (PLAN, {f"on-{DAY}": "5", "reason": "x"}, 403),
    "POST /series/withdraw": (PLAN, {"number": "1"}, 403),
    "GET /staffing": (READ, {}, 403),
    "GET /download": (READ, {}, 403),
    "GET /data": (UPLOAD, {}, 200),
    "POST /data/file": (UPLOAD, {"files": {"file": ("x.csv", pl.DataFrame([ROW]).write_csv().encode())}}, 403),
    "POST /data/confirm": (UPLOAD, {}, 409),
    "POST /data/declare": (PLAN, {"start": DAY, "of-store": "002"}, 403),
    "POST /data/remove": (PLAN, {"number": "9"}, 403),
    "GET /runs": (READ, {}, 403),
    "POST /runs": (PLAN, {}, 403),
    "GET /tokens": (set(), {}, 403),
    "POST /tokens": (set(), {"name": "x"}, 403),
    "POST /tokens/revoke": (set(), {"number": "99"}, 403),
    "POST /signout": (ANY, {}, 303),
}
OPEN = {
    "GET /healthz",
    "GET /assets/{name}",
    "GET /api/v1/openapi.json",
    "GET /openapi.json",
    "GET /signin",
    "POST /signin",
}


def answer(service, route, token):
    method, path = route.replace("{number}", "1").split()
    request = dict(ROUTES[route][1])
    if path.startswith(("/api", "/metrics")):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return service.client.request(method, f"{path}?store=002", headers=headers, **request)
    files = request.pop("files", None)
    return service.page(
        f"{path}?store=002", token or "none", *[request] * (method == "POST"), **{"files": files} if files else {}
    )


def test_every_route_refuses_no_token_the_wrong_role_and_the_wrong_scope(serve, monkeypatch):
    monkeypatch.setattr("storecast.server.runner.Runner.tick", lambda *_: None)
    service = serve()
    routes = [
        route
        for owner in (service.client.app, *api.ROUTERS, *ROUTERS)
        for route in owner.routes
        if hasattr(route, "methods")
    ]
    assert {f"{method} {route.path}" for route in routes for method in route.methods - {"HEAD"}} == {*ROUTES, *OPEN}
    workspace = service.workspace
    workspace.override("store=002", start=DAY, scale=2, reason="x")
    revoked, scoped = workspace.token(role="admin"), workspace.token(role="planner", scope="store=1")
    workspace.revoke(2)
    tokens = {role: workspace.token(role=role) for role in ANY}
    for route, (roles, _, outside) in ROUTES.items():
        assert [answer(service, route, token).status_code for token in (None, "sc_wrong", revoked)] == [401] * 3, route
        response = answer(service, route, scoped)
        assert response.status_code == outside, route
        assert not re.search(r"\b002\b", response.text.replace("store=002", "")), route
        for role, token in (*tokens.items(), ("admin", service.admin)):
            status = answer(service, route, token).status_code
            assert status < 500 and (status in (401, 403)) == (role not in {*roles, "admin"}), (route, role)  # noqa: PT018


def test_a_scope_holds_for_totals_files_alerts_and_overrides(serve):
    service = serve()
    workspace, mine = service.workspace, pl.col("store") == "002"
    workspace.add(weeks(SALES, 160).filter(pl.col("country") != "NL"))
    workspace.run()
    workspace.override(start=DAY, value=123456, reason="of the whole chain")
    token, table = workspace.token(role="planner", scope="store=002"), workspace.export().to_polars()
    service.live.sync()
    assert {row["store"] for path in ("/forecasts", "/sales", "/explanations") for row in service.get(path, token)} == {
        "002"
    }
    assert service.get("/totals?dept=ski", token)[1]["forecast"] == pytest.approx(
        table.filter(mine, dept="ski")["forecast"][1]
    )
    assert service.get("/overrides", token) == []
    assert [alert["subject"] for alert in service.get("/alerts", token)] == ["store 002"]
    assert pl.read_csv(service.page("/download?_as=csv", token).content)["store"].unique().to_list() == [2]
    for path in ("/", "/browse", "/browse?_q=0", "/series", "/series?country=NL", "/staffing", "/data"):
        assert not re.search(
            r"(?<![\d,.])(005|008|123,456|whole chain\b(?! can))",
            service.page(path, token).text.split('id="charts"')[0],
        ), path
    service.call(
        "POST",
        "/overrides",
        token,
        json={"series": {"dept": "ski"}, "start": str(week(162)), "value": 0, "reason": "x"},
    )
    assert [row["forecast"] == 0 for row in service.get("/forecasts?dept=ski")[1::8]] == [
        store == 2 for store in range(12)
    ]


@pytest.mark.parametrize(
    ("row", "status"),
    [
        ({}, 200),
        ({"dept": "golf"}, 200),
        ({"store": "new", "country": "NL"}, 200),
        ({"store": "new"}, 403),
        ({"store": "001"}, 403),
        ({"store": "001", "country": "NL"}, 403),
        ({"store": "001", "dept": "golf", "country": "NL"}, 403),
        ({"country": "FR"}, 403),
    ],
)
def test_a_scope_by_an_attribute_can_neither_claim_nor_give_away_a_series(serve, row, status):
    service = serve(weeks(SALES, 140, 160))
    service.call(
        "POST", "/sales", service.workspace.token(role="uploader", scope="country=NL"), status, json=[ROW | row]
    )


def test_a_form_needs_its_secret_and_the_api_takes_no_cookie(serve):
    service = serve(weeks(SALES, 140, 160))
    response = service.client.get(f"/signin?token={service.admin}")
    assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["set-cookie"].split("; "))
    assert "script-src 'self';" in service.client.get("/").headers["content-security-policy"]
    assert service.client.post("/tokens", data={"name": "x", "secret": "é"}).status_code == 403
    assert service.client.get("/api/v1/forecasts").status_code == 401
    assert (
        service.client.post(
            "/signin", data={"token": service.admin}, headers={"Sec-Fetch-Site": "cross-site"}
        ).status_code
        == 403
    )
    assert service.admin.encode() not in b"".join(
        path.read_bytes() for path in service.workspace.store.folder.glob("*.sqlite*")
    )


def test_large_bodies_and_floods_are_refused(serve):
    service = serve(weeks(SALES, 140, 160))
    service.call("POST", "/overrides", content=b" " * 1_000_001, status=413)
    service.call("POST", "/sales", content=b"[" + b" " * 10_000_000, status=413)
    service.call("POST", "/sales", content=b"x", headers={"Content-Length": str(10**9)}, status=413)
    service.live.door.calls.rate = service.live.door.failures.rate = 0.2
    service.live.door.calls.buckets.clear()
    service.live.door.failures.buckets.clear()
    assert [service.page("/tokens").status_code for _ in range(3)] == [200, 200, 429]
    assert [service.page("/", "wrong").status_code for _ in range(3)] == [401, 401, 429]


def test_labels_and_reasons_stay_text(serve):
    wild = '</script><b id="x">=1'
    service = serve(
        weeks(SALES, 100, 160).with_columns(pl.col("dept").replace("ski", wild), pl.col("store").replace("001", "=1+1"))
    )
    service.workspace.override({"dept": wild}, start=DAY, scale=2, reason=wild)
    service.workspace.token(name=wild)
    for path in (
        "/",
        "/browse?_by=dept",
        f"/browse?_q={wild}",
        "/series?store=002",
        "/staffing",
        "/data",
        "/runs",
        "/tokens",
        f"/series?{wild}=1",
    ):
        assert "<b id" not in service.page(path).text
    assert "\n'=1+1," in service.page("/download?_as=csv").text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scope": "shop=1"}, "Did you mean store|Choose from"),
        ({"role": "admin", "scope": "store=1"}, "cannot have a scope"),
    ],
)
def test_a_token_that_would_not_hold_is_not_made(tmp_path, options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.Workspace.init(tmp_path, weeks(SALES, 0, 9)).token(**options)

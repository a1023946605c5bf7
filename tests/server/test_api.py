import io
import json
from codecs import BOM_UTF8
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from made import chain, noise, shops, week, weeks
from numpy.testing import assert_allclose
from serving import eventually

import storecast as sc
from storecast.server.runner import Runner
from storecast.workspace.database import set_fact

SALES = shops()


def posted(frame):
    return frame.with_columns(pl.col(pl.Date, pl.Datetime).cast(str)).to_dicts()


def finished(service, number):
    return eventually(lambda: (run := service.get(f"/runs/{number}"))["status"] in ("done", "failed") and run)


def test_forecasts_are_those_of_the_export_a_page_at_a_time(serve):
    service, rows, path = serve(), [], "/forecasts?page_size=100"
    service.workspace.override("dept=ski", start=week(161), scale=2, reason="snow")
    while path:
        rows += (response := service.call("GET", path)).json()
        path = response.links.get("next", {}).get("url", "").partition("/api/v1")[2]
    wanted = service.workspace.export().to_polars()
    assert pl.DataFrame(rows).drop("date", "issued_at").equals(wanted.drop("date", "issued_at"))
    assert len(service.get("/forecasts?store=7&store=008&DEPT=ski")) == 16
    assert service.get("/forecasts?store=none") == []
    assert "not one of the keys" in service.call("GET", "/forecasts?shop=1", status=422).json()["error"]
    total = service.get("/totals?country=FR")[1]
    french = wanted.filter(pl.col("store").is_in(["001", "004", "007", "010"]), date=week(161))
    assert total["forecast"] == pytest.approx(french["forecast"].sum())
    assert french["p10"].sum() < total["p10"] < total["forecast"] < total["p90"] < french["p90"].sum()


@pytest.mark.parametrize("small", [0, 10**6], ids=["alone", "with its peers"])
@pytest.mark.parametrize("model", ["auto", "theta"])
def test_an_upload_is_read_back_at_once_and_refreshes_only_its_own_series(serve, monkeypatch, model, small):
    monkeypatch.setattr("storecast.server.refreshing.SMALL", small)
    service, mine = serve(model=model), pl.col("store") == "003"
    others, new = (
        service.get("/forecasts?store=004"),
        weeks(SALES, 160, 168).filter(mine).with_columns(pl.col("sales") * 1.5),
    )
    assert service.call("POST", "/sales", json=posted(new)).json() == {"rows": 24, "repeated": False, "ignored": []}
    assert [row["sales"] for row in service.get(f"/sales?store=003&since={week(160)}")] == new["sales"].to_list()
    rows = eventually(lambda: (rows := service.get("/forecasts?store=003"))[0]["date"] == str(week(168)) and rows)
    wanted = 1.5 * shops(180).filter(mine, pl.col("date").is_between(week(168), week(175)))["sales"].sum()
    assert (len(rows), sum(row["forecast"] for row in rows)) == (24, pytest.approx(wanted, rel=0.12))
    assert service.get("/forecasts?store=004") == others
    parts = pl.DataFrame(service.get("/explanations?store=003&dept=bikes")).filter(date=str(week(175)))
    assert parts["value"].sum() == pytest.approx(rows[7]["forecast"])
    assert service.page("/series?store=003").status_code == service.page("/series?country=DE").status_code == 200


def test_a_run_takes_the_uploads_in_order_as_it_would_a_file(serve, database):
    service, new = serve(database=database), weeks(SALES, 160)
    service.call("POST", "/sales", json=posted(new.with_columns(sales=1)))
    service.call("POST", "/sales", json=posted(new[:18].drop("country").with_columns(pl.col("store").cast(int))))
    service.call("POST", "/sales", files={"file": ("x.csv", new[18:].write_csv(separator=";").encode())})
    run = finished(service, service.call("POST", "/runs", status=202).json()["id"])
    assert (run["status"], run["published"], run["cutoff"]) == ("done", True, str(week(160)))
    assert {row["run"] for row in service.get("/forecasts")} == {run["id"]}
    assert len(service.get("/sales")) == 36 * 161
    service.workspace.run(refit=True)
    assert_allclose(service.workspace.export().forecast.mean, sc.forecast(weeks(SALES, 0, 161), 8, "theta").mean)


def test_an_upload_with_bad_rows_is_refused_whole_and_they_are_named(serve):
    service, rows = serve(), posted(weeks(SALES, 160))[:10]
    changes = [
        {"sales": "12O"},
        {"date": "soon"},
        {"date": str(week(160) + timedelta(1))},
        {"store": None},
        {"dept": ["a"]},
    ]
    changes += [{"date": str(date.today() + timedelta(14 - date.today().weekday()))}, {"date": "1900-01-01"}]
    rows = [rows[0], *(row | change for row, change in zip(rows[1:], changes, strict=False)), rows[0] | {"sales": 1}, 7]
    named = service.call("POST", "/sales", json=rows, status=422).json()["rows"]
    assert [each["row"] for each in named] == list(range(1, 10))
    words = [
        "not a number",
        "not a date",
        "weeks",
        "no store",
        "plain value",
        "future",
        "before",
        "earlier row",
        "not an object",
    ]
    assert all(word in each["problem"] for word, each in zip(words, named, strict=True))
    assert service.get(f"/sales?since={week(160)}") == []
    for body in (b"{", b'{"a": 1}', b'[{"sales": NaN}]'):
        service.call("POST", "/sales", content=body, headers={"Content-Type": "application/json"}, status=422)


@pytest.fixture
def tills(serve):
    today, rng = datetime.combine(date.today(), datetime.min.time()), np.random.default_rng(0)
    times = [today - timedelta(day, hours=-9 - 11 * rng.random()) for day in range(2, 90) for _ in range(60)]
    return serve(pl.DataFrame({"time": times, "station": rng.choice(["a", "b"], len(times)), "sales": 10.0})), today


def test_transactions_add_up_and_a_retry_does_not(tills):
    service, today = tills
    rows, key = [{"time": str(today - timedelta(hours=4)), "station": "a", "sales": 7}] * 2, {"Idempotency-Key": "k1"}
    assert [service.call("POST", "/sales", json=rows, headers=key).json()["repeated"] for _ in range(2)] == [
        False,
        True,
    ]
    service.call("POST", "/sales", json=rows[:1], headers=key, status=409)
    service.call("POST", "/sales", json=rows, status=409)
    further = [rows[0] | {"sales": 14}]
    service.call("POST", "/sales", json=further)
    service.call("POST", "/sales", content=BOM_UTF8 + json.dumps(further, indent=1).encode(), status=409)
    file = pl.DataFrame(rows).with_columns(station=pl.lit("b")).write_csv().encode()
    assert [service.call("POST", "/sales", content=file).json()["repeated"] for _ in range(2)] == [False, True]
    service.workspace.run()
    assert service.call("POST", "/sales", json=rows, headers=key).json()["repeated"]
    assert [row["sales"] for row in service.get(f"/sales?since={today.date() - timedelta(1)}")] == [28, 14]


def test_transactions_that_were_taken_back_can_come_again(tills):
    service, today = tills
    rows, key = [{"time": str(today - timedelta(hours=4)), "station": "a", "sales": 7}], {"Idempotency-Key": "k"}
    service.call("POST", "/sales", json=rows, headers=key)
    service.workspace.run()
    service.workspace.remove(2)
    assert not service.call("POST", "/sales", json=rows, headers=key).json()["repeated"]
    assert [row["sales"] for row in service.get(f"/sales?since={today.date() - timedelta(1)}")] == [7]


def test_a_file_that_becomes_a_batch_is_safe_to_retry(tills):
    service, _ = tills
    first = datetime.fromisoformat(service.get("/sales")[0]["time"]) - timedelta(hours=5)
    files = [pl.DataFrame({"time": [first], "station": "a", "sales": each}).write_csv().encode() for each in (5, 6)]
    answers = [service.call("POST", "/sales", content=files[0], headers={"Idempotency-Key": "k"}) for _ in range(2)]
    assert [each.json()["repeated"] for each in answers] == [False, True]
    service.call("POST", "/sales", content=files[1], headers={"Idempotency-Key": "k"}, status=409)
    assert service.get(f"/sales?until={first.date()}")[0]["sales"] == 5
    finished(service, 2)


def test_a_morning_is_no_slump_though_another_station_has_sent_its_whole_day(tills):
    service, today = tills
    yesterday, before = today - timedelta(1), service.get("/forecasts?station=a")
    lines = pl.DataFrame({"time": [yesterday + timedelta(hours=8 + i / 2.5) for i in range(30)], "sales": 10})
    service.call(
        "POST",
        "/sales",
        json=posted(pl.concat([lines.with_columns(station=pl.lit("b")), lines[:3].with_columns(station=pl.lit("a"))])),
    )
    eventually(lambda: service.get("/forecasts?station=b")[0]["date"] == str(today.date()))
    first = service.get("/forecasts?station=a")[0]
    assert (first["date"], first["forecast"]) == (before[0]["date"], pytest.approx(before[0]["forecast"], rel=0.02))
    service.call("POST", "/sales", content=lines[3:].with_columns(station=pl.lit("a")).write_csv().encode())
    eventually(lambda: service.get("/forecasts?station=a")[0]["date"] == str(today.date()))


def test_series_whose_horizons_differ_still_make_sound_totals(serve):
    service = serve(horizon=4)
    service.call(
        "POST",
        "/overrides",
        json={
            "series": {"country": "DE"},
            "start": str(week(160)),
            "end": str(week(175)),
            "value": 12_000,
            "reason": "budget",
        },
    )
    share = sum(row["forecast"] for row in service.get("/forecasts?store=000")) / 4
    stops = {"000": 161, "001": 162, "002": 163, "004": 164, "005": 170}
    service.call(
        "POST", "/sales", json=posted(pl.concat(weeks(SALES.filter(store=s), 160, stop) for s, stop in stops.items()))
    )
    eventually(
        lambda: all(service.get(f"/forecasts?store={s}")[0]["date"] == str(week(stop)) for s, stop in stops.items())
    )
    assert sum(row["forecast"] for row in service.get("/forecasts?store=000")[3::4]) == pytest.approx(share, rel=0.1)
    assert all(row["forecast"] > 0 for row in service.get("/totals?store=004&store=005"))
    total = sum(row["forecast"] for row in service.get("/forecasts?store=005"))
    assert f">{total:,.0f}<" in service.page("/browse?_by=store").text


@pytest.mark.parametrize("name", ["_shop", "table", "page", "name", "start"])
def test_a_key_may_have_any_name(serve, name):
    service = serve(weeks(SALES, 0, 160).filter(dept="ski").drop("dept").rename({"store": name}), keys=name)
    assert len(service.get(f"/forecasts?{name}{'_' * (name == 'page')}=001")) == 8
    service.page(f"/series/overrides?{name}=001", form={f"on-{week(160)}": "5", "reason": "works"})
    assert [each["series"] for each in service.get("/overrides")] == [{name: ["001"]}]
    service.call("POST", "/events", json={"name": "fair", "series": {name: "001"}, "start": str(week(100))})
    (span,) = service.workspace.store.batches("events")[0].spans
    assert (span["name"], span["labels"]) == ("fair", {name: "001"})


def test_a_station_cannot_move_its_series_to_another_country(serve):
    service = serve()
    token, rows = service.workspace.token(role="uploader", scope="store=001"), weeks(SALES, 160).filter(store="001")
    service.call("POST", "/sales", token, 403, json=posted(rows.with_columns(country=pl.lit("DE"))))
    service.call("POST", "/sales", token, json=posted(rows))


def test_the_configured_file_follows_an_override(serve, tmp_path):
    service = serve(out=tmp_path / "out.parquet")
    eventually(lambda: service.live._shown)
    service.call(
        "POST",
        "/overrides",
        content=b'{"start":"2024-03-04","scale":1,"reason":"\\ud800"}',
        headers={"Content-Type": "application/json"},
        status=422,
    )
    service.call("POST", "/overrides", json={"start": str(week(160)), "scale": 0, "reason": "strike"})
    eventually(lambda: pl.read_parquet(tmp_path / "out.parquet")["forecast"].min() == 0)


def test_a_day_that_is_not_over_is_no_slump(tills):
    service, today = tills
    before = service.get("/forecasts?station=a")
    day = [{"time": str(today - timedelta(hours=4 + i / 3)), "station": "a", "sales": 10} for i in range(30)]
    service.call("POST", "/sales", json=[*day, {"time": str(today), "station": "a", "sales": 1}])
    rows = eventually(lambda: (rows := service.get("/forecasts?station=a")) != before and rows)
    assert (rows[0]["date"], rows[0]["forecast"]) == (str(today.date()), pytest.approx(300, rel=0.2))


def test_an_uploaded_plan_changes_the_forecast_and_the_page_works_out_the_same(serve):
    promo = 1 * (np.random.default_rng(0).random(140) < 0.2) * (np.arange(140) < 120)
    sales = chain(100 * noise((4, 140)) * (1 + promo), promo=promo)
    service = serve(weeks(sales, 0, 120), influencers="promo", future=sales.drop("sales"))
    before = service.get("/forecasts?store=s01")[2]["forecast"]
    page = service.page(f"/series?store=s01&_what=promo&_value=1&_from={week(122)}&_to={week(122)}").text
    service.call("POST", "/sales", json=[{"store": "s01", "date": str(week(122)), "promo": 1, "sales": None}])
    after = eventually(lambda: (now := service.get("/forecasts?store=s01")[2]["forecast"]) > 1.5 * before and now)
    assert after == pytest.approx(2 * before, rel=0.06)
    assert f"would sell <b>{after:.0f}</b>" in page


def test_nothing_is_refreshed_while_a_run_is_held_and_it_can_be_released(serve):
    service = serve()
    before = service.get("/forecasts")
    service.call("POST", "/sales", json=posted(weeks(SALES, 160, 168).with_columns(pl.col("sales") * 0.3)))
    eventually(lambda: service.get("/forecasts") != before)
    run = finished(service, service.call("POST", "/runs").json()["id"])
    assert (run["held"], [alert["subject"] for alert in service.get("/alerts")]) == (True, ["all series"])
    assert service.get("/forecasts") == before
    assert service.call("POST", f"/runs/{run['id']}/release").json()["published"]
    assert service.get("/forecasts")[0]["date"] == str(week(168))
    service.call("POST", "/runs/1/restore")
    assert service.get("/forecasts")[0]["forecast"] == before[0]["forecast"]


def test_overrides_and_declarations_are_in_the_journal(serve):
    service = serve()
    token, body = (
        service.workspace.token(role="planner", name="the north"),
        {"series": {"store": 1}, "start": str(week(160))},
    )
    number = service.call("POST", "/overrides", token, json=body | {"value": 90, "reason": "=works"}).json()["id"]
    assert service.get("/totals?store=001")[0]["forecast"] == pytest.approx(90)
    assert [each["series"] for each in service.get("/overrides")] == [{"store": ["001"]}]
    book = pl.read_excel(io.BytesIO(service.page("/download?store=001").content), sheet_name="by period")
    assert book[:, 2].sum() == pytest.approx(90)
    service.call("DELETE", f"/overrides/{number}", token)
    service.call("DELETE", f"/overrides/{number}", token, status=404)
    service.call("POST", "/events", token, json=body | {"name": "fair"})
    assert service.workspace.status().journal["by"].to_list()[-3:] == ["the north"] * 3


def test_a_run_that_cannot_start_fails_with_its_reason(serve):
    service = serve()
    service.workspace.store.config.write_text(service.workspace.store.config.read_text().replace("theta", "zeta"))
    assert "no model called zeta" in finished(service, service.call("POST", "/runs").json()["id"])["error"]
    assert len(service.get("/forecasts")) == 36 * 8


def test_times_of_the_schedule_that_were_missed_make_one_run(tmp_path, monkeypatch):
    store = sc.Workspace.init(tmp_path, weeks(SALES, 0, 30), schedule="0 6 * * MON").store
    monkeypatch.setattr(Runner, "_run", lambda *_: None)
    Runner(store).tick(False)
    assert not store.latest("queued")
    with store.database.transaction() as connection:
        set_fact(connection, "scheduled", (datetime.now() - timedelta(30)).timestamp())
    for _ in range(2):
        Runner(store).tick(False)
    assert sc.Workspace(tmp_path).status().runs.select("state", "by").rows() == [("queued", "the schedule")]


def test_hours_are_shared_out_as_the_forecast_is_and_add_up(serve):
    service = serve()
    tables = service.page("/staffing?store=002&_h0=100&_h2=37,5").text.split("<tr><td>")[1:]
    hours = {row.partition("<")[0]: [float(cell.partition("<")[0]) for cell in row.split("<b>")[1:]] for row in tables}
    assert np.sum(list(hours.values()), axis=0).tolist() == [100, 100] + [37.5] * 6
    first = {row["dept"]: row["forecast"] for row in service.get("/forecasts?store=002")[::8]}
    assert hours["ski"][0] == pytest.approx(100 * first["ski"] / sum(first.values()), abs=0.5)

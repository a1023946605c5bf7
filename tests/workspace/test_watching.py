import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import polars as pl
import pytest
from made import chain, kinds, noise, shops, week, weeks
from numpy.testing import assert_allclose

import storecast as sc
from storecast.evaluation.historical import baseline, overall_limit
from storecast.workspace.database import now

SALES, DUTCH = shops(), pl.col("country") == "NL"


def scaled(sales, where, factor):
    return sales.with_columns(pl.col("sales") * pl.when(where).then(factor).otherwise(1))


def after(workspace, sales):
    workspace.add(sales)
    return workspace.run()


def named(status):
    return [(alert.kind, alert.subject) for alert in status.alerts]


@pytest.fixture
def running(space):
    workspace = space()
    assert not workspace.run().alerts
    return workspace


def test_the_baseline_is_the_median_share_of_the_rolling_year():
    years = np.array([[1.0, 1, 1, 1], [2, 2, 2, 2], [4, 2, 1, 1], [4, 4, 4, 8]])
    # The first quarter was 2/4, 4/8 and 4/8 of the year before it, the second 2/4, 2/8 and 4/8. The last year is 20.
    assert_allclose(baseline(years.reshape(1, -1), 2, 4, 1), [[10, 10]])
    years[2, 0] = np.nan  # which then counts neither in its year nor in the last
    assert_allclose(baseline(years.reshape(1, -1), 2, 4, 1)[0, 0], np.median([2 * 20 / 4, 4 * 16 / 4]))


def test_the_limit_is_the_threshold_moved_by_what_is_usual():
    assert [round(overall_limit(usual, None), 2) for usual in (np.nan, 0.04, 0.17, 0.6)] == [0.3, 0.1, 0.3, 0.9]
    assert overall_limit(0.6, 0.25) == 0.25


def test_quiet_weeks_raise_no_alert_and_are_scored_as_they_were_issued(running):
    issued = [running.export().to_polars()]
    for number in range(160, 164):
        assert not after(running, weeks(SALES, number)).alerts
        issued.append(running.export().to_polars())
    keys, accuracy = ["store", "dept", "date"], running.status().accuracy
    cells = pl.concat(issued).with_columns(ahead=pl.col("date").rank("dense").over("run"))
    year = SALES.select("store", "dept", pl.col("date").dt.offset_by("52w"), last_year="sales")
    before = cells.select(*keys, pl.col("run") + 1, before="forecast")
    cells = cells.join(weeks(SALES, 0, 164), keys).join(year, keys).join(before, [*keys, "run"], "left")
    sales, error = pl.col("sales"), (pl.col("p50") - pl.col("sales")).abs().sum()
    wanted = cells.group_by("ahead").agg(
        wape=error / sales.sum(),
        bias=pl.col("forecast").sum() / sales.sum() - 1,
        coverage=sales.is_between("p10", "p90").mean(),
        skill=1 - error / (pl.col("last_year") - sales).abs().sum(),
        swing=(pl.col("forecast") - pl.col("before")).abs().sum() / pl.col("before").sum(),
    )
    assert accuracy["dates"].to_list() == [4, 3, 2, 1]
    assert_allclose(accuracy.drop("dates").to_numpy(), wanted.sort("ahead").to_numpy(), rtol=1e-9)


def test_corrected_sales_are_scored_again(running):
    first = after(running, weeks(SALES, 160)).accuracy["bias"][0]
    corrected = after(running, scaled(weeks(SALES, 160), True, 1.1)).accuracy["bias"][0]
    assert corrected == pytest.approx((1 + first) / 1.1 - 1)


def test_a_lockdown_is_one_alert_for_its_country_and_declaring_it_restores_the_forecast(space):
    workspace, normal = space(model="auto"), sc.forecast(weeks(SALES, 0, 164), 8, "theta").mean
    workspace.run()
    for number in range(160, 164):
        status = after(workspace, scaled(weeks(SALES, number), DUTCH, 0.2))
        assert [alert.labels for alert in status.alerts] == [{"country": ["NL"]}]
        assert "declare it as a disruption" in status.alerts[0].cause
    assert status.checks.filter(pl.col("historical_wape") > pl.col("limit"), by="country")["group"].to_list() == ["NL"]
    workspace.add(disruptions=pl.DataFrame({"country": "NL", "start": [week(160)], "end": [week(163)]}))
    assert not workspace.run().alerts
    assert_allclose(workspace.export().forecast.mean.sum(axis=1), normal.sum(axis=1), rtol=0.07)


@pytest.mark.parametrize(
    ("new", "alerts"),
    [
        (weeks(SALES, 160).filter(~DUTCH), [("unreported", "country NL")]),
        (weeks(SALES, 160).filter(~pl.col("store").is_in(["003", "007"])), [("unreported", "store 007, 003")]),
        (weeks(SALES, 161), [("unreported", "all series")]),
        (weeks(SALES, 160, 162).filter(~DUTCH | (pl.col("date") > week(160))), [("unreported", "country NL")]),
        (scaled(weeks(SALES, 160), True, 1000), [("units", "all series")]),
        (scaled(weeks(SALES, 160), pl.col("store") == "005", 0.01), [("units", "store 005")]),
        (scaled(weeks(SALES, 160), DUTCH, 2), [("doubled", "country NL")]),
        (scaled(weeks(SALES, 160), pl.col("dept") == "ski", 3), [("surge", "dept ski")]),
        (weeks(SALES, 159).with_columns(date=week(160)), [("repeat", "all series")]),
        (scaled(weeks(SALES, 160, 164), DUTCH & (pl.col("date") == week(163)), 0.3), [("slump", "country NL")]),
        (scaled(weeks(SALES, 160), (pl.col("store") == "005") & (pl.col("dept") == "ski"), 100), []),
    ],
)
def test_what_is_wrong_with_new_sales_is_named_by_its_widest_group(running, new, alerts):
    assert named(after(running, new)) == alerts
    assert named(running.run()) == alerts


@pytest.mark.parametrize("rate", [0.2, 4])
@pytest.mark.parametrize("first", [20, 58, 110])
def test_noisy_or_young_sales_do_not_cry_wolf(space, rate, first):
    sales = chain(np.random.default_rng(0).poisson(rate * noise((40, 120), 0.6)))
    workspace = space(weeks(sales, 0, first))
    statuses = [workspace.run(), *(after(workspace, weeks(sales, number)) for number in range(first, first + 5))]
    assert not any(status.alerts or status.held for status in statuses)


def test_correcting_the_unit_of_the_history_does_not_blame_the_new_sales(space):
    workspace = space(scaled(weeks(SALES, 0, 160), DUTCH, 100))
    workspace.run()
    assert not after(workspace, weeks(SALES, 0, 161)).alerts


def test_a_forecast_that_is_unusual_only_for_its_plans_passes(space):
    promo = 1 * ((np.random.default_rng(0).random(180) < 0.1) | (np.arange(180) > 168))
    sales = chain(100 * noise((12, 180), 0.03) * (1 + promo), promo=promo)
    workspace = space(weeks(sales, 0, 160), influencers="promo", future=sales.drop("sales"))
    workspace.run()
    status = after(workspace, weeks(sales, 160, 169))
    assert (status.held, status.alerts) == (False, [])
    assert workspace.export().forecast.mean.mean() == pytest.approx(200, rel=0.05)


def test_sales_that_have_stopped_coming_raise_an_alert(running, monkeypatch):
    monkeypatch.setattr("storecast.workspace.checking.now", lambda: now() + timedelta(14))
    assert named(running.run()) == [("stale", "all series")]


def test_a_replay_is_neither_published_nor_scored(running, tmp_path):
    before = after(running, weeks(SALES, 160, 162))
    accuracy, status = before.accuracy, running.run(tmp_path / "old.csv", cutoff=week(150))
    assert (status.published.id, status.latest.id, status.accuracy.equals(accuracy)) == (2, 2, True)
    assert pl.read_csv(tmp_path / "old.csv")["date"].min() == str(week(151))


def test_other_holidays_mean_a_new_fit(running):
    running.store.config.write_text(running.store.config.read_text() + 'country = "US"\n')
    assert after(running, weeks(SALES, 160)).latest.fit["periods"] == 161
    assert after(running, weeks(SALES, 161)).latest.fit["periods"] == 161
    running.store.config.write_text(running.store.config.read_text().replace("US", "DE"))
    assert after(running, weeks(SALES, 162)).latest.fit["periods"] == 163


def spoil(workspace):
    """A level that follows every wiggle, and no season."""
    config = workspace.store.config
    config.write_text(config.read_text().replace('"theta"', '"smoothing"\nset = "season=none,alpha=0.01,trend=false"'))


def test_a_bad_model_is_held_and_replaced_by_one_that_wins_a_backtest(space):
    workspace = space(trials=2)
    workspace.run()
    spoil(workspace)
    status = workspace.run()
    assert status.runs["state"].to_list() == ["passed", "held", "passed"]
    assert (status.published.id, named(status)) == (3, [("replaced", "the model")])
    later = after(workspace, weeks(SALES, 160))
    assert (later.published.id, later.alerts, later.published.fit["settings"]) == (
        4,
        [],
        status.published.fit["settings"],
    )


def test_a_first_forecast_is_never_held(space):
    status = space(threshold="1%").run()
    assert (status.published.id, named(status), status.held) == (1, [("unusual", "all series")], False)
    assert "challenge" in kinds(status)


def test_a_held_forecast_waits_to_be_released_and_any_run_can_be_restored(space, database):
    workspace = space(database=database)
    workspace.run()
    first = workspace.export().to_polars()
    with pytest.raises(sc.InputError, match="no forecast is held"):
        workspace.release()
    status = after(workspace, scaled(weeks(SALES, 160, 168), True, 0.4))
    assert status.held
    assert workspace.export().to_polars().equals(first)
    assert workspace.export(2).issued_at is None
    workspace.release()
    assert workspace.export().forecast.mean.sum() < 0.6 * first["forecast"].sum()
    assert not after(workspace, scaled(weeks(SALES, 168), True, 0.4)).held
    workspace.restore(1)
    assert workspace.export().to_polars().drop("issued_at").equals(first.drop("issued_at"))
    workspace.status().report(workspace.store.folder / "pruned.html")
    assert "Run 1 is published" in (workspace.store.folder / "pruned.html").read_text()
    with pytest.raises(sc.InputError, match="no finished run 9"):
        workspace.restore(9)


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setattr("storecast.workspace.alerts.BACKOFF", 0)
    answers, posts = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(answers.pop(0) if answers else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/secret", answers, posts
        server.shutdown()


def test_an_alert_is_posted_once_with_retries_and_waits_for_a_webhook_that_is_down(space, hook):
    (url, answers, posts), sales = hook, SALES.with_columns(pl.col("country").replace("NL", "<!channel>"))
    workspace = space(weeks(sales, 0, 160), webhook=url)
    workspace.run()
    answers += [503] * 6
    status = after(workspace, weeks(sales, 160).filter(pl.col("country") != "<!channel>"))
    assert len(posts) == 5
    assert [note.message for note in status.notes if note.kind == "webhook"] == [
        "the webhook answered with status 503; the next run will try again"
    ]
    for _ in range(2):
        workspace.run()
    assert len(posts) == 7
    assert [alert["labels"] for alert in posts[-1]["alerts"]] == [{"country": ["<!channel>"]}]
    assert "country &lt;!channel&gt;: no sales" in posts[-1]["text"]
    assert "secret" not in str(workspace.store.latest())
    assert workspace.store.config.stat().st_mode & 0o077 == 0

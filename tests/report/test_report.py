"""Reports, in a real browser."""

import re

import numpy as np
import polars as pl
import pytest
from made import ahead, chain, dates, frame, noise, wave
from playwright.sync_api import expect, sync_playwright

import storecast as sc
from storecast.cli.main import main
from storecast.core.sums import total_range

ODD = "<img src=x onerror=alert(1)></script>Zoë"


@pytest.fixture(scope="module")
def sales():
    promo = (np.arange(168) % 6 == 0).astype(int)
    parts = {"ski": 300 * wave(168, 52.18), ODD: np.full(168, 100)}
    table = pl.concat(
        chain(
            [ahead(shape * (1 + 0.3 * promo) * noise(168, seed=seed), 8) for seed in range(3)],
            dept=name,
            **{"<b>promo": promo},
        )
        for name, shape in parts.items()
    )
    table[159, "sales"] = 1e6
    return table


@pytest.fixture(scope="module")
def browser(program):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report, and afterwards holds that it made no request and no complaint."""
    page, troubles, path = browser.new_page(viewport={"width": 390, "height": 800}), [], tmp_path / "report.html"
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", troubles.append)
    page.on("dialog", troubles.append)
    page.on("request", lambda request: request.url.startswith(path.as_uri()) or troubles.append(request.url))

    def open_report(result):
        result.report(path)
        page.goto(path.as_uri())
        expect(page.locator("#overview .chart .scatterlayer path.js-line").first).to_be_attached()
        return page

    yield open_report
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.close()
    assert troubles == []


def search(page, words):
    page.fill("#search", words)
    page.press("#search", "Enter")


@pytest.mark.parametrize("verb", [sc.forecast, sc.explain, sc.backtest, sc.clean])
def test_a_search_leads_to_a_series_and_its_chart_and_labels_stay_text(opened, sales, verb):
    page = opened(verb(sales, influencers="<b>promo", **({} if verb is sc.clean else {"horizon": 8})))
    expect(page.locator("footer")).to_contain_text("holds all 6 series in detail")
    search(page, "zoe s01")
    expect(page.locator("#page h1")).to_have_text(f"store s01 / dept {ODD}")
    expect(page.locator("#page .chart .scatterlayer path.js-line").first).to_be_attached()
    assert not page.locator("main img").count()


def test_a_forecast_opens_on_the_total_its_accuracy_and_the_series_to_look_at(opened, sales):
    result = sc.forecast(sales, 8, influencers="<b>promo")
    page = opened(result)
    expect(page.locator("#overview .tiles dd").first).to_have_text(f"{result.mean.sum():,.0f}")
    assert page.locator("#overview h2").all_inner_texts()[:2] == [
        "How accurate has it been?",
        "Series that need a look",
    ]
    expect(page.locator("#overview .bars").first).to_contain_text("Last year's values")
    page.get_by_role("link", name="store s00 / dept ski").click()
    expect(page.locator("#page")).to_contain_text("<b>promo adds")
    expect(page.locator("#page .annotation-text", has_text="<b>promo")).to_be_visible()
    expect(page.locator("#page table").first).to_contain_text("1,000,000")


def test_a_comparison_ranks_the_forecasts_and_leads_to_a_series(opened, sales):
    last = sales.drop_nulls().filter(pl.col("date") > dates(160)[-9]).select("store", "dept", "date", "sales")
    rivals = {name: last.with_columns(pl.col("sales") * factor) for name, factor in ((ODD, 1.1), ("plan", 0.7))}
    page = opened(sc.compare(sales, rivals, by="dept"))
    expect(page.locator("#overview table").first.locator("tbody tr").first).to_have_text(
        re.compile(rf"{re.escape(ODD)}\s*10.0%\s*10.0%\s*100%\s*\+10.0%")
    )
    search(page, "ski s01")
    expect(page.locator("#page h1")).to_have_text("store s01 / dept ski")
    expect(page.locator("#page .legendtext")).to_have_text(["Sales", ODD, "plan"])


def test_a_series_page_shows_the_inside_of_its_fit(opened, sales):
    page = opened(sc.forecast(sales, 8, influencers="<b>promo"))
    search(page, "ski s01")
    inside = page.locator("#page section", has_text="Inside the fit")
    expect(inside.locator(".annotation-text")).to_contain_text(["Growth rate", "Candidate change points", "ELBO"])
    expect(inside.locator("tr", has_text="<b>promo")).to_contain_text(re.compile(r"\+[23]\d\.\d% to \+3\d\.\d%"))


def test_a_stores_page_has_each_departments_share(opened, sales):
    result = sc.forecast(sales, 8)
    page = opened(result)
    search(page, "s02")
    week = result.to_polars().filter(store="s02", date=result.dates[0].item())
    share = week.filter(dept="ski")["forecast"].item() / week["forecast"].sum()
    expect(page.locator(".shares tr", has_text="ski").locator("td").nth(1)).to_have_text(f"{share:.1%}")


def test_a_large_chain_says_which_series_it_holds_and_still_finds_the_others(opened, monkeypatch):
    monkeypatch.setattr("storecast.report.catalogue.ROOM", 20_000)
    page = opened(sc.forecast(chain(np.arange(1, 41)[:, None] * noise((40, 60))), 4))
    expect(page.locator("footer")).to_contain_text("of the 40 series in detail")
    search(page, "s00")
    expect(page.locator("#page")).to_contain_text("only the main figures")


@pytest.mark.parametrize(("values", "step"), [([3, 4], "month"), ([0] * 30, "day"), (-noise(400), "hour")])
def test_one_odd_series_gets_a_report(opened, values, step):
    expect(opened(sc.forecast(frame(values, step))).locator("h1")).to_have_text("sales")


def test_each_result_plots_the_series_that_are_named(sales):
    result = sc.forecast(sales, 8, totals="store")
    line = next(trace for trace in result.plot(store="s01", dept="ski").data if trace.name == "Forecast")
    assert line.y == pytest.approx(result.to_polars().filter(store="s01", dept="ski")["forecast"].to_numpy())
    assert {"trend", "year"} <= {trace.name for trace in result.explain().plot(dept="ski").data}
    assert "seasonal-naive" in {trace.name for trace in sc.backtest(sales, horizon=8).plot().data}
    assert "Outlier" in {trace.name for trace in sc.clean(sales).plot(store="s00", dept="ski").data}


def test_a_large_chains_total_has_about_the_range_that_paths_would_give(monkeypatch):
    forecast = sc.forecast(chain(100 * noise((30, 120)) * noise(120, 0.03, 1)), 8)
    from_paths = total_range(forecast.distribution, np.arange(30))
    monkeypatch.setattr("storecast.core.sums.FEW_CELLS", 0)
    assert np.diff(total_range(forecast.distribution, np.arange(30))) == pytest.approx(np.diff(from_paths), rel=0.1)


@pytest.mark.parametrize("name", ["report.pdf", "missing/report.html"])
def test_a_report_that_cannot_be_written_is_refused_before_the_work(name, tmp_path, capfd):
    (tmp_path / "empty.csv").touch()
    assert main(["forecast", str(tmp_path / "empty.csv"), "--report", str(tmp_path / name)]) == 2
    assert "report." in capfd.readouterr().err

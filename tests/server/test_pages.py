import re

import polars as pl
import pytest
from made import shops, week, weeks
from playwright.sync_api import expect, sync_playwright
from serving import served

from storecast.core.errors import InputError
from storecast.server.pages.typed import typed_number

SALES = shops()


def press(page, name):
    """By keyboard alone."""
    for _ in range(150):
        page.keyboard.press("Tab")
        focused = page.evaluate(
            "(e => e.ariaLabel || e.labels?.[0]?.firstChild.data || e.textContent)(document.activeElement)"
        )
        if focused.strip().casefold().startswith(name.casefold()):
            return page.keyboard
    raise AssertionError(f"Tab never reaches {name}")


@pytest.mark.parametrize("width", [1200, 360])
def test_a_planner_goes_from_a_spreadsheet_to_an_overridden_forecast(tmp_path, program, width):
    weeks(SALES, 0, 160).with_columns(cost=pl.col("sales") / 2).rename(
        {"sales": "turnover", "dept": "department"}
    ).with_columns(qty=pl.col("turnover") // 3).write_excel(tmp_path / "export.xlsx")
    with served(tmp_path / "w", tmp_path / "log") as server, sync_playwright() as playwright:
        server.process.stdout.readline()
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--no-sandbox"])
        page, faults = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())

        def arrived(heading):
            expect(page.locator("h1")).to_contain_text(heading, timeout=60_000)
            page.wait_for_load_state()
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator(".chart").count() == page.locator(".chart .plot-container").count()

        page.goto(server.process.stdout.readline().strip())
        arrived("Start with your sales")
        page.get_by_label("File").set_input_files(tmp_path / "export.xlsx")
        press(page, "Read it").press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("could be the sales")
        press(page, "target").type("turnover")
        press(page, "Read it again").press("Enter")
        expect(page.locator(".tiles")).to_contain_text("160 weeks")
        arrived("export.xlsx")
        press(page, "That is right").press("Enter")
        expect(page.get_by_role("link", name="See the forecast")).to_be_visible(timeout=120_000)
        press(page, "See the forecast").press("Enter")
        arrived("All series")

        press(page, "Browse").press("Enter")
        arrived("Browse")
        press(page, "Search").type("007 ski\n")
        arrived("Store 007 / department ski")
        press(page, f"Your number for {week(161)}").type("1,234")
        press(page, "Reason").type("a school race\n")
        expect(page.locator(".listed")).to_contain_text(f"set to 1,234 on {week(161)}")
        arrived("Store 007")
        with page.expect_download() as download:
            press(page, "Download xlsx").press("Enter")
        table = pl.read_excel(download.value.path().read_bytes())
        assert table["forecast"][1] == 1234 != table["model_forecast"][1]

        press(page, "Staffing").press("Enter")
        arrived("Staffing")
        press(page, "Hours from").type("120\n")
        expect(page.locator(".staffing b")).to_have_count(3 * 8)
        press(page, "Data").press("Enter")
        arrived("Data")
        page.get_by_label("From").fill(str(week(150)))
        press(page, "Only country").type("NL\n")
        expect(page.locator(".listed")).to_contain_text("1 row of disruptions")
        press(page, "Tokens").press("Enter")
        arrived("Tokens")
        press(page, "For whom").type("the manager of 007")
        press(page, "Only for").type("store=007\n")
        link = page.get_by_label("A link").input_value()
        press(page, "Sign out").press("Enter")
        arrived("Sign in")
        page.get_by_label("Your token").fill(link)
        page.keyboard.press("Enter")
        arrived("store 007")
        assert not re.search("Tokens|Runs|Data", page.locator("header").inner_text())
        assert faults == []


@pytest.mark.parametrize(
    ("text", "number"),
    [("1,234", 1234), ("1 234.5", 1234.5), ("37,5", 37.5), ("0.125", 0.125), ("1.234", None), ("1e9", None)],
)
def test_a_typed_number_is_read_or_asked_about(text, number):
    if number:
        assert typed_number(text) == number
    else:
        with pytest.raises(InputError):
            typed_number(text)

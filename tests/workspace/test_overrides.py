import numpy as np
import polars as pl
import pytest
from made import frame, kinds, noise, shops, week, weeks
from numpy.testing import assert_allclose

import storecast as sc

SALES, ONE = shops(), {"store": "001", "dept": "ski"}


@pytest.fixture
def running(space):
    workspace = space(totals=["country", "all"])
    workspace.run()
    return workspace


def test_a_total_is_shared_out_and_the_models_number_stays_beside_it(running):
    before = running.export().to_polars()
    running.override({"country": "FR"}, start=week(161), end=week(162), value=9000, reason="a fair")
    table = running.export().to_polars()
    french = table.filter(country="FR", date=week(161), level="series")
    assert_allclose(french["forecast"], french["model_forecast"] * 9000 / french["model_forecast"].sum())
    assert_allclose(table.filter(level="country", country="FR")["forecast"][1:3], 9000)
    assert_allclose(table["model_forecast"], before["forecast"])
    assert_allclose(table["p90"] / table["forecast"], before["p90"] / before["forecast"])
    assert_allclose(table.filter(level="all")["forecast"].sum(), table.filter(level="series")["forecast"].sum())
    assert (table["forecast"] != table["model_forecast"]).sum() == 2 * (12 + 2)


def test_overrides_outlive_runs_apply_in_order_and_can_be_withdrawn(space, database):
    workspace = space(database=database)
    workspace.run()
    first = workspace.override(ONE, start=week(168), value=50, reason="beyond the horizon")
    workspace.override("dept=ski", start=week(168), scale=2, reason="snow")
    workspace.add(weeks(SALES, 160))
    workspace.run()
    assert workspace.export().to_polars().filter(**ONE)["forecast"][-1] == pytest.approx(100)
    workspace.withdraw(first)
    row = workspace.export().to_polars().filter(**ONE).row(-1, named=True)
    assert row["forecast"] == pytest.approx(2 * row["model_forecast"])


def test_a_closed_series_can_be_given_sales_and_monthly_sums_follow(space):
    sales = weeks(SALES, 0, 168).with_columns(open=pl.col("date") != week(161))
    workspace = space(sales, open="open", cutoff=week(159), per="month")
    workspace.run()
    workspace.override(ONE, start=week(161), value=70, reason="open after all")
    table = workspace.export().to_polars().filter(**ONE)
    assert (table["forecast"] - table["model_forecast"]).sum() == pytest.approx(70)


def test_a_range_opens_no_closed_day_and_lapses_if_the_step_changes(space, tmp_path):
    workspace = space(frame(100 * noise(140) * (np.arange(140) % 7 < 6), "day"), out=tmp_path / "out.csv")
    workspace.run()
    workspace.override(start=week(20), end=week(21), value=250, reason="a fair")
    assert pl.read_csv(tmp_path / "out.csv")["forecast"].to_list() == [250] * 6 + [0, 250]
    workspace.store.config.write_text(workspace.store.config.read_text() + 'step = "week"\n')
    assert "lapsed" in kinds(workspace.run())
    assert workspace.export().forecast.mean[0, 0] == pytest.approx(600, rel=0.05)


def test_status_says_which_overrides_helped(running):
    running.override(ONE, start=week(160), scale=1.5, reason="right")
    running.override({"store": "002"}, start=week(160), end=week(161), value=1, reason="wrong")
    running.override(start=week(165), scale=1.1, reason="later")
    lifted = pl.when(**ONE).then(1.5).otherwise(1)
    running.add(weeks(SALES, 160, 162).with_columns(pl.col("sales") * lifted))
    overrides = running.run().overrides
    assert overrides["helped"].to_list() == [True, False, None]
    assert overrides["dates"].to_list() == [1, 2, None]
    assert overrides["wape"][1] == pytest.approx(1 - 2 / weeks(SALES, 160, 162).filter(store="002")["sales"].sum())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"series": "store=1"}, "no series has store=1"),
        ({"start": week(100)}, "are past"),
        ({"end": week(160)}, "end before they start"),
        ({"scale": 2}, "either sets"),
        ({"value": float("nan")}, "value cannot be"),
        ({"reason": " "}, "a reason"),
    ],
)
def test_a_bad_override_is_refused(running, options, message):
    with pytest.raises(sc.InputError, match=message):
        running.override(**{"start": week(162), "value": 5, "reason": "why"} | options)

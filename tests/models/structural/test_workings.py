import numpy as np
import polars as pl
import pytest
from made import ahead, chain, dates, noise, wave

import storecast as sc
from storecast.cli.main import main

TIME = np.arange(1110)
PROMO = (np.random.default_rng(0).random(1110) < 0.2).astype(int)
TREND = 100 * np.exp(0.2 * TIME / 365 - 0.6 * np.maximum(TIME - 616, 0) / 365)
SALES = chain(
    [ahead(TREND * wave(1110, 7, 0.2) * (1 + 0.3 * PROMO) * noise(1110), 14), ahead(np.full(1110, 5.0), 14)],
    "day",
    promo=PROMO,
)


@pytest.fixture(scope="module", params=["auto", "structural-mcmc"])
def explained(request):
    return sc.explain(SALES, 14, request.param, influencers="promo")


def test_the_planted_change_point_is_the_largest_and_is_selected(explained):
    table = explained.changepoints.to_polars()
    assert table.columns == ["store", "date", "change", "low", "high", "selected"]
    assert table["store"].to_list() == ["s00"] * 15
    largest = table.sort("change").row(0, named=True)
    assert (largest["date"], largest["selected"]) == (dates(1110, "day")[616], True)
    assert table["change"].sum() == pytest.approx(-0.6, abs=0.08)
    assert table["selected"].sum() <= 4


def test_the_trend_is_its_growth_rate_times_the_years_plus_its_offset(explained):
    table = explained.trend.to_polars()
    assert table["trend"].to_numpy() == pytest.approx(TREND[:-14], rel=0.03)
    assert table["growth_rate"].gather([200, 900]).to_list() == pytest.approx([0.2, -0.4], abs=0.06)
    line = table["growth_rate"] * TIME[:-14] / 365.2425 + table["offset"]
    assert np.corrcoef(line, np.log(TREND[:-14]))[0, 1] > 0.995


def test_the_amplitudes_show_the_one_wave(explained):
    first, second = explained.amplitudes.to_polars().sort("amplitude", descending=True).drop("store").rows()[:2]
    assert first == ("week", 1, pytest.approx(0.2, abs=0.015))
    assert second[2] < 0.01


def test_the_elbo_rises_from_sweep_to_sweep(explained):
    elbo = explained.elbo.to_polars()["elbo"]
    assert len(elbo) > 2
    assert (elbo.diff().drop_nulls() >= 0).all()


def test_a_promotions_interval_holds_the_truth(explained):
    ((_, name, effect, low, high),) = explained.effects.to_polars().rows()
    assert name == "promo"
    assert 0.27 < low < effect < high < 0.33


def test_the_chart_has_a_panel_for_each(explained):
    titles = [each.text for each in explained.plot_workings(store="s00").layout.annotations]
    assert len(titles) == 6
    with pytest.raises(sc.InputError, match="no Bayesian fit"):
        explained.plot_workings(store="s01")


def test_the_command_writes_a_table_and_says_when_a_model_has_none(tmp_path, capfd):
    SALES.write_csv(tmp_path / "sales.csv")
    command = ["explain", str(tmp_path / "sales.csv"), "--table", "changepoints", "--out", str(tmp_path / "out.csv")]
    assert main(command) == 0
    assert len(pl.read_csv(tmp_path / "out.csv")) == 15
    assert main([*command, "--model", "theta"]) == 0
    assert "is of the structural model" in capfd.readouterr().err

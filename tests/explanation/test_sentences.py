import re

import numpy as np
import polars as pl
import pytest
from made import ahead, chain, dates, frame, noise

import storecast as sc

DAYS = 1100
PROMO = (np.random.default_rng(1).random(DAYS + 30) < 0.1).astype(int)
PRICE = np.repeat(np.random.default_rng(2).uniform(1.4, 1.8, 226), 5)
WEEK = np.array([0.9, 0.9, 0.9, 1, 1.19, 1.31, 0.8])[np.arange(DAYS + 30) % 7]
TRUTH = 500 * 1.04 ** (np.arange(DAYS + 30) / 365.25) * WEEK * (1 + 0.22 * PROMO) * np.exp(-0.5 * (PRICE - 1.6))
STORES = chain([ahead(TRUTH * noise(DAYS + 30, 0.03, seed), 30) for seed in range(3)], "day", promo=PROMO, price=PRICE)


def figures(pattern, result):
    return [int(each) for each in re.search(pattern.replace("N", r"(\d+)%"), str(result)).groups()]


@pytest.mark.parametrize("series", ["store=s01", None])
@pytest.mark.parametrize("model", ["structural", "explainable", "smoothing", "seasonal-naive"])
def test_the_sentences_tell_what_was_planted(model, series):
    told = sc.explain(STORES, 30, model, series=series, influencers="promo,price")
    assert figures("(?:Sales grow about|The level of sales is) N", told) == pytest.approx([4], abs=1)
    assert figures("Saturdays are N above the average day, and Sundays N below", told) == pytest.approx([31, 20], abs=1)
    assert figures(r"promo adds N \(N to N\)", told) == pytest.approx([22, 22, 22], abs=2)
    assert figures("A rise of 0.1 in price takes away N", told) == [5]


def test_the_range_of_a_gain_holds_the_truth_about_four_times_in_five():
    rng = np.random.default_rng(0)
    promos = rng.random((300, 108)) < 0.2
    table = pl.concat(
        frame(ahead(100 * (1 + 0.3 * promo) * noise(108, 0.15, seed), 4), store=f"{seed:03d}", promo=promo * 1)
        for seed, promo in enumerate(promos)
    )
    for model in ("structural", "smoothing", "decomposition"):
        (gain,) = next(sc.explain(table, 4, model, influencers="promo").explanation.breakdowns()).account.gains
        assert np.mean(np.abs(gain.share - 0.3) < 1.2816 * gain.doubt) == pytest.approx(0.8, abs=0.1), model


def test_a_step_is_not_told_as_growth():
    told = sc.explain(frame(np.repeat([100, 200], [130, 30]) * noise(160, 0.02)).rename({"sales": "turnover"}))
    assert figures(
        "The level of turnover is N above that of a year ago, and the forecast does not", told
    ) == pytest.approx([100], abs=5)


def test_a_store_that_opens_is_not_growth_of_the_chain():
    rows = 100 * noise((4, 160), 0.01)
    rows[3, :130] = np.nan
    assert "Sales have held level for a year." in str(sc.explain(chain(rows)))


def test_an_outlier_is_listed_with_what_was_expected_and_is_no_part_of_the_impacts():
    sales = 100 * noise(120, 0.02)
    sales[60] = 1e5
    explained = sc.explain(frame(sales))
    assert explained.outliers.to_polars().rows() == [(dates(61)[60], 1e5, pytest.approx(100, rel=0.03), True)]
    assert explained.impacts.to_polars().filter(component="residual")["impact"].item() < 2


def test_impacts_are_shares_of_the_absolute_values():
    explained = sc.explain(STORES, 30, series={"store": "s00"}, influencers="promo,price")
    sizes = explained.to_polars().group_by("component").agg(size=pl.col("value").abs().sum())
    both = explained.impacts.to_polars().join(sizes, "component")
    assert both["impact"].to_list() == pytest.approx((100 * both["size"] / sizes["size"].sum()).to_list())


def test_events_and_influencers_keep_their_names_unless_a_component_has_them():
    events = pl.DataFrame({"name": "World Cup", "start": dates(400, "day")[300:301], "end": dates(400, "day")[320:321]})
    table = frame(ahead(TRUTH * (1 + 0.5 * (np.abs(np.arange(DAYS + 30) - 310) <= 10)), 30), "day", week=PROMO)
    names = set(sc.explain(table, influencers="week", events=events).to_polars()["component"])
    assert {"trend", "week", "week_", "World Cup", "residual"} <= names


def test_an_unknown_series_is_an_error_that_suggests_one():
    with pytest.raises(sc.InputError, match=r"(?s)no series has store=s1.*Did you mean s01"):
        sc.explain(STORES, series="store=s1")


def test_a_steady_fall_is_all_trend():
    table = sc.explain(frame(200 - np.arange(900) / 9 + np.log(noise(900, 2)), "day")).to_polars()
    assert table.filter(pl.col("component") != "trend")["value"].abs().max() < 9


@pytest.mark.parametrize("model", ["auto", "explainable", "smoothing"])
def test_what_sells_only_on_promotion_gets_no_absurd_figure(model):
    sales = np.random.default_rng(0).poisson(0.01 + 8 * PROMO, (3, DAYS + 30)).astype(float)
    explained = sc.explain(chain([ahead(row, 30) for row in sales], "day", promo=PROMO), 30, model, influencers="promo")
    lines = [*explained.summary(), *explained.sentences.to_polars()["sentence"]]
    assert any(line.startswith("promo accounts for nearly all") for line in lines)
    assert not [line for line in lines if re.search(r"\d,\d{3}%|(?!100)\d{3}% below|away \d{3}%", line)]

import numpy as np
import pytest
from made import chain, frame, noise
from planted import named, share_named, share_with_cycles

import storecast as sc
from storecast.models.holdout import Holdout, Trials, judge


@pytest.mark.parametrize(("step", "periods"), [("day", 1100), ("week", 312), ("month", 240)])
def test_the_contest_names_the_planted_trend_cycles_and_order(step, periods):
    assert share_named(step, periods, copies=8) >= 0.9


@pytest.mark.parametrize(("step", "periods"), [("hour", 1500), ("day", 60), ("day", 800), ("week", 160), ("month", 48)])
def test_noise_earns_no_cycle(step, periods):
    assert share_with_cycles(step, periods, 300) <= 0.05


def test_two_short_cycles_are_preferred_to_their_product():
    time = np.arange(400)
    sales = 100 + np.array([4, -1, -3])[time % 3] + np.array([3, 0, -4, 1, 0])[time % 5] + np.log(noise(400, 1))
    assert named(sc.read(frame(sales)))[0][1] == {"cycle 3", "cycle 5"}


@pytest.mark.parametrize(("periods", "found"), [(12 * 23, {"cycle 23"}), (12 * 23 - 1, set())])
def test_a_period_may_be_a_twelfth_of_the_history_at_most(periods, found):
    sales = 100 + np.log(noise(23, 5, 1))[np.arange(periods) % 23] + np.log(noise(periods, 1))
    assert named(sc.read(frame(sales, "day")), sc.models.Decomposition(trend="level"))[0][1] == found


def test_each_category_of_an_influencer_has_its_own_effect():
    kinds = np.random.default_rng(0).choice(["none", "none", "flyer", "radio"], 208)
    truth = 100 + 30 * (kinds == "flyer") - 10 * (kinds == "radio")
    table = frame(np.r_[truth[:200] * noise(200, 0.01), [np.nan] * 8], advert=kinds)
    assert sc.forecast(table, 8, "decomposition", influencers="advert").mean[0] == pytest.approx(truth[200:], abs=1)


def board(sales, forecasts):
    """Of constant forecasts, the simplest first."""
    holdout, count = Holdout.of(sales, 1), len(forecasts)
    made = np.broadcast_to(np.array(forecasts)[:, None, None], (1, count, holdout.origins.shape[1], 1))
    trials = Trials(made, np.arange(count)[None] * 1.0, np.full((1, count, 4), -1), np.zeros((1, count), int))
    return judge(sales, holdout, trials, (("m", "t"),) * count, ())


def test_the_last_quarter_is_judged_by_mape_and_the_simpler_wins_a_near_tie():
    sales = np.r_[np.full(3000, 1.0), np.full(1000, 100.0)][None]
    assert board(sales, [110.4, 110]).errors[0] == pytest.approx([0.104, 0.1])
    assert board(sales, [110.4, 110]).winner == 0
    assert board(sales, [111, 110]).winner == 1


def test_where_sales_can_be_zero_the_error_is_over_their_mean():
    judged = board(np.tile([0.0, 10], 16)[None], [5.0])
    assert judged.scaled
    assert judged.errors == pytest.approx(1)


def test_the_leaderboard_has_one_winner_a_series_and_the_sentences_its_error():
    explained = sc.explain(chain(100 * noise((3, 200), 0.1)), 4, "explainable", series="store=s01")
    table = explained.leaderboard.to_polars()
    assert set(table["model"]) == {"decomposition", "smoothing"}
    assert table["error"].is_sorted()
    assert table.filter("chosen")["error"].item() == pytest.approx(0.1 * np.sqrt(2 / np.pi), abs=0.02)
    assert f"The expected error is {table.filter('chosen')['error'].item():.0%} (MAPE)." in str(explained)


@pytest.mark.parametrize("model", ["decomposition", "explainable"])
def test_a_level_that_doubled_in_the_held_out_sales_stays(model):
    sales = np.repeat([100, 200], [53, 7]) + np.random.default_rng(0).normal(0, 4, (20, 60))
    assert sc.forecast(chain(sales, "month"), 12, model, clean=False).mean[:, -1].min() > 180

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from made import ahead, chain, frame, kinds, noise, wave
from numpy.testing import assert_allclose

import storecast as sc
from storecast.models.auto.blending import Votes
from storecast.models.auto.members import Members
from storecast.models.auto.rehearsal import Rehearsal, rehearse
from storecast.models.auto.tuning import tune
from storecast.models.tabled import P50, SCORES, Tabled


def normal(mean, spread=1.0):
    return sc.Normal(np.full((1, 2), mean), np.full((1, 2), spread))


def rehearsal_of(means, spread, actual, steps=None):
    count = len(actual)
    votes = Votes(means, means[..., None] + spread * SCORES)
    steps = np.zeros(count, int) if steps is None else steps
    return Rehearsal(votes, actual, actual, np.ones(count), np.zeros(count, bool), steps, np.arange(count) % 3, 12)


def test_auto_is_the_default_and_tells_its_own_error_beside_the_baselines():
    result = sc.forecast(chain(100 * wave(160, 52.18) * noise((20, 160), 0.1)))
    (note,) = (note.message for note in result.notes if note.kind == "backtest")
    ours, naive = (float(word[:-1]) for word in note.split() if word.endswith("%"))
    assert result.model == "auto"
    assert ours == pytest.approx(100 * 0.1 * np.sqrt(2 / np.pi), rel=0.12)
    assert naive == pytest.approx(100 * 0.1 * np.sqrt(4 / np.pi), rel=0.1)


@pytest.mark.parametrize("wild", [normal(1e9), normal(np.nan), normal(-np.inf), normal(100, 1e9)])
def test_a_member_that_blows_up_has_no_say(wild):
    votes = Votes.of([normal(100), wild], np.ones(1), slice(None))
    assert_allclose(votes.means[1], 100)
    assert_allclose(votes.quantiles[1], votes.quantiles[0])


def test_a_member_within_reason_keeps_its_say():
    assert Votes.of([normal(100), normal(101)], np.ones(1), slice(None)).means[1] == pytest.approx(101, abs=0.06)


def test_weights_move_to_the_better_member_as_far_as_there_is_evidence():
    rng, usual = np.random.default_rng(0), np.full((2, 2), 0.5)
    weights = []
    for count in (9, 3000):
        truth = rng.normal(100, 5, count)
        means = truth + rng.normal(0, [[0.2], [3]], (2, count))
        weights.append(tune(usual, rehearsal_of(means, 1, truth + rng.normal(0, 1, count)), "week").weights)
    assert 0.5 < weights[0][0, 0] < weights[1][0, 0]
    assert weights[1][0, 0] > 0.9
    assert weights[1][1].tolist() == [0.5, 0.5]  # there were no slow movers


def test_ranges_are_widened_where_in_the_horizon_they_were_too_narrow():
    steps = np.arange(6000) % 12
    actual = np.random.default_rng(0).normal(0, np.where(steps < 6, 1, 2))
    widths = tune(np.ones((2, 1)), rehearsal_of(np.zeros((1, 6000)), 1, actual, steps), "week").widths_over(20)
    assert widths[-1] > 1.1 * widths[0]
    assert widths[-1] > 1.2


def test_the_rehearsal_learns_nothing_from_beyond_its_cutoffs():
    panel = sc.read(chain(100 * noise((5, 120))))
    later = replace(panel, sales=panel.sales * np.where(np.arange(120) < 112, 1, 3))
    first, second = (rehearse(Members(), each, 8) for each in (panel, later))
    assert_allclose(first.votes.quantiles, second.votes.quantiles)


def test_a_table_of_normal_quantiles_gives_the_normal_at_any_score():
    scores = np.array([[[-5, -0.1, 0, 2.0, 6]]])
    tabled = Tabled(np.zeros((1, 1)), 10 + 2 * SCORES[None, None], np.zeros(1, bool), None)
    assert_allclose(tabled.at(slice(None), scores), 10 + 2 * scores, atol=1e-12)
    assert SCORES[P50] == 0


@pytest.mark.parametrize("model", ["auto", "intermittent"])
def test_slow_movers_get_whole_quantiles_and_their_mean(model):
    rng = np.random.default_rng(0)
    result = sc.forecast(chain((rng.random((60, 150)) < 0.3) * (1 + rng.poisson(2, (60, 150)))), 4, model)
    quantiles = result.quantiles([0.5, 0.9])
    assert (quantiles % 1 == 0).all()
    assert np.median(quantiles, axis=(0, 1)).tolist() == [0, 3]
    assert result.mean.mean() == pytest.approx(0.9, rel=0.1)


def test_theta_carries_on_half_of_the_slope():
    forecast = sc.forecast(frame(100 + 2.0 * np.arange(30), "year", np.datetime64("1990-01-01").item()), 5, "theta")
    assert np.diff(forecast.mean[0]) == pytest.approx(1)


def test_boosted_learns_the_dip_after_a_promotion_from_all_series():
    rng = np.random.default_rng(0)
    promos = rng.random((150, 204)) < 0.15
    promos[:, 199:] = [0, 0, 1, 0, 0]
    truth = 100 * (1 + 0.6 * promos) * (1 - 0.2 * np.roll(promos, 1, axis=1))
    table = pl.concat(
        frame(ahead(truth[i] * noise(204, seed=i), 4), store=f"{i:03d}", promo=promos[i] * 1) for i in range(150)
    )
    assert sc.forecast(table, 4, "boosted", influencers="promo").mean.mean(axis=0) == pytest.approx(
        truth[0, 200:], rel=0.03
    )


@pytest.mark.parametrize(("step", "periods"), [("hour", 6), ("day", 7), ("year", 6), ("year", 20), ("day", 7300)])
def test_auto_is_sensible_from_six_points_to_twenty_years(step, periods):
    result = sc.forecast(frame(100 * noise(periods), step, np.datetime64("2000-01-01").item()), 3)
    low, high = result.quantiles([0.05, 0.95])[0].T
    assert result.mean == pytest.approx(100, rel=0.06)
    assert ((low > 65) & (low < 100) & (high > 100) & (high < 140)).all()


def test_members_can_be_left_out_by_a_setting():
    told = sc.explain(
        chain(100 * noise((3, 60)), "month"), series="store=s00", set="without=boosted,theta,backtest=false"
    )
    assert "smoothing" in str(told)
    assert "boosted" not in str(told)
    assert "backtest" not in kinds(told)

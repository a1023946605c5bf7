from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from made import chain, dates, frame, kinds, noise

import storecast as sc
from storecast.core.quantiles import DECILES
from storecast.evaluation.metrics import Tally


class LastValue(sc.Model):
    spread: float = 1.0

    def learn(self, panel, horizon):
        mean = np.repeat(panel.sales[:, -1:], horizon, axis=1)
        return sc.Normal(mean, np.full_like(mean, self.spread))


def test_each_metric_is_what_arithmetic_gives():
    actual = np.array([[10, 20], [0, 100], [50, np.nan]])
    median = np.array([[12.0, 16], [5, 100], [25, 999]])
    deciles = median[..., None] + 5 * (np.array(DECILES) - 0.5) / 0.4  # p10 and p90 are 5 away
    scores = Tally.of(actual, median + 1, deciles, np.array([2.0, 5, 0])).pooled(np.zeros(3, int)).metrics()
    misses = (actual[..., None] - deciles)[~np.isnan(actual)]
    pinball = sum(q * m if m > 0 else (q - 1) * m for row in misses for q, m in zip(DECILES, row, strict=True))
    assert {name: value.item() for name, value in scores.items()} == pytest.approx(
        {
            "wape": 36 / 180,
            "local_wape": (6 / 30 + 5 / 100 + 25 / 50) / 3,
            "median_wape": 6 / 30,
            "mape": (0.2 + 0.2 + 0 + 0.5) / 4,
            "mae": 36 / 5,
            "rmse": np.sqrt((9 + 9 + 36 + 1 + 576) / 5),
            "r2": 1 - 631 / (26**2 + 16**2 + 36**2 + 64**2 + 14**2),
            "mase": (3 / 2 + 2.5 / 5) / 2,
            "wql": 2 * pinball / 9 / 180,
            "coverage": 4 / 5,
            "bias": 163 / 180 - 1,
        }
    )


def test_five_cutoffs_a_horizon_apart_end_where_the_sales_do():
    table = sc.backtest(frame(100 * noise(60)), horizon=4).to_polars()
    assert table["model"].unique(maintain_order=True).to_list()[-1] == "seasonal-naive"
    assert table.filter(model="seasonal-naive")["cutoff"].to_list() == dates(60)[[39, 43, 47, 51, 55]].to_list()


def test_a_users_model_is_scored_by_step_ahead():
    table = sc.backtest(frame(np.arange(1, 31)), [LastValue()], 3, windows=1, by="ahead").to_polars()
    assert table.select("model", "ahead", "mae").rows() == [("LastValue", step, step) for step in (1, 2, 3)]


def test_any_object_with_fit_can_be_backtested_and_never_sees_past_the_cutoff():
    @dataclass
    class Spy:
        name = "spy"
        seen: list

        def fit(self, panel, horizon):
            self.seen.append(panel.sales.max())
            return LastValue().fit(panel, horizon)

    sc.backtest(frame(np.arange(1, 31)), spy := Spy([]), 5, windows=2)
    assert spy.seen == [20, 25]


def test_scores_by_an_attribute_are_those_of_its_series_alone():
    table = chain(100 * noise((4, 40))).with_columns(region=np.repeat(["a", "b", "b", "a"], 40))
    options = {"models": LastValue(), "horizon": 4, "keys": "store", "attributes": "region"}
    by = sc.backtest(table, by="region", **options).to_polars().filter(region="b").drop("region", "seconds")
    alone = sc.backtest(table.filter(region="b"), **options).to_polars().drop("seconds")
    assert by[:, 2:].to_numpy() == pytest.approx(alone[:, 2:].to_numpy())


def test_predictions_hold_each_forecast_beside_the_sales():
    cutoff = dates(30)[27]
    table = sc.backtest(frame(np.arange(1, 31)), LastValue(spread=0), 5, cutoffs=[cutoff]).predictions.to_polars()
    assert table.columns == ["date", "forecast", "p10", "p50", "p90", "model", "cutoff", "ahead", "actual"]
    assert table.select("forecast", "cutoff", "ahead", "actual").rows() == [(28, cutoff, 1, 29), (28, cutoff, 2, 30)]


def test_closed_days_and_series_yet_to_open_are_not_scored():
    late = frame([5] * 3, start=dates(20)[17], store="new", open=1)
    table = pl.concat([frame([10] * 19 + [0], store="old", open=[1] * 19 + [0]), late], how="vertical_relaxed")
    assert sc.backtest(table, "seasonal-naive", 4, windows=1, open="open").to_polars()["wape"].to_list() == [0]


def test_a_short_history_has_fewer_windows_or_none():
    assert "few_windows" in kinds(sc.backtest(frame(100 * noise(20)), horizon=5))
    with pytest.raises(sc.InputError, match="too few to backtest"):
        sc.backtest(frame(100 * noise(20)), horizon=16)


def test_one_model_with_two_settings_gets_two_names():
    models = [sc.models.Structural(), sc.models.Structural(plain=True)]
    names = sc.backtest(frame(100 * noise(40)), models, 4).summary()["model"]
    assert names.to_list() == ["structural", "structural-2"]


def test_a_model_that_gives_no_number_is_replaced_with_a_note():
    result = sc.forecast(chain([[10, 20] * 4 + [np.nan], [1, 2, 3] * 3]), 2, LastValue(cleaning=None))
    assert result.mean.tolist() == [[15, 15], [3, 3]]
    assert "failed" in kinds(result)

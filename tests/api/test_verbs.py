import pandas as pd
import polars as pl
import pytest
from made import chain, noise

import storecast as sc


def test_pandas_goes_in_and_comes_out():
    sales = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=30, tz="Europe/Paris"), "sales": 5, "store": "7"})
    table = sc.forecast(sales.astype({"sales": "Int64", "store": "category"}), 2, keys=["store"]).to_pandas()
    assert table[["store", "date", "forecast"]].to_numpy().tolist() == [
        ["7", pd.Timestamp(day), 5] for day in ("2024-01-31", "2024-02-01")
    ]


def test_options_for_reading_cannot_come_after_it():
    with pytest.raises(sc.InputError, match="country comes too late"):
        sc.forecast(sc.read(chain([noise(9)])), country="DE")


def test_the_simulated_chain_has_the_troubles_of_a_real_one():
    table = sc.simulate("chain")
    assert table.group_by("store").agg(pl.min("date"))["date"].n_unique() > 1
    assert table["sales"].min() < 0
    weekly = table.drop_nulls().group_by("date").agg(pl.median("sales"))["sales"]
    assert weekly.min() < 0.2 * weekly.median()
    scores = sc.backtest(table, horizon=16, keys="store,department", influencers="promo", country="country").summary()
    assert scores["median_wape"][0] < 0.6 * scores["median_wape"][1]

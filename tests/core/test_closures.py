import numpy as np
import polars as pl
from made import chain, frame, noise

import storecast as sc
from storecast.core.closures import with_closures


def closed_ahead(table, horizon, **options):
    return with_closures(sc.read(table, **options), horizon)[1]


def test_chance_zeros_and_gaps_close_nothing():
    rng = np.random.default_rng(0)
    slow = rng.poisson(np.geomspace(0.02, 3, 100)[:, None], (100, 800)).astype(float)
    patchy = np.where(rng.random((100, 800)) < 0.02, np.nan, 100)
    assert closed_ahead(chain([*slow, *patchy], "day"), 300, absent="missing").sum() <= 1


def test_opening_days_that_are_not_given_ahead_follow_the_pattern():
    is_open = (np.arange(70) % 7 != 0).astype(int)
    assert closed_ahead(frame(100 * is_open, "day", open=is_open), 8, open="open").tolist() == [
        [1, 0, 0, 0, 0, 0, 0, 1]
    ]


def test_a_declared_opening_overrules_the_pattern():
    table = frame(100 * (np.arange(70) % 7 != 0), "day", open=(np.arange(70) % 7 != 0))
    future = pl.DataFrame({"date": ["2021-03-15"], "open": 1})
    assert closed_ahead(table, 8, open="open", future=future).tolist() == [[0, 0, 0, 0, 0, 0, 0, 1]]


def test_a_shop_that_has_given_up_sundays_stays_closed_on_them():
    sales = 100 * noise(700)
    sales[503::7] = 0
    assert closed_ahead(frame(sales, "day"), 7).tolist() == [[0, 0, 0, 0, 0, 0, 1]]


def test_nights_are_closed():
    hours = np.arange(24 * 28) % 24
    assert (closed_ahead(frame(100.0 * (hours >= 8), "hour"), 48)[0] == (hours[:48] < 8)).all()


def test_a_refit_that_spanned_a_holiday_does_not_close_it():
    sales = 100 * noise(500)
    sales[250:300] = np.nan  # over 3 October
    assert not closed_ahead(frame(sales, "day"), 200, country="DE").any()

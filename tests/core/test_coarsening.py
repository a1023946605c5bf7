from datetime import date

import numpy as np
import polars as pl
import pytest
from made import chain, dates, frame, kinds

import storecast as sc

WEEK = [10, 10, 10, 10, 20, 40, 0]


def test_an_incomplete_last_week_is_the_first_of_the_horizon():
    result = sc.forecast(frame(np.tile(WEEK, 11)[3:73], "day", date(2021, 1, 7)), 2, step="week")
    assert result.dates[0] == np.datetime64("2021-03-15")
    assert result.mean.tolist() == [[100, 100]]
    assert "incomplete" in kinds(result)


def test_a_week_is_complete_without_the_sunday_that_is_always_closed():
    panel = sc.read(frame(np.tile(WEEK, 8), "day").filter(pl.col("sales") > 0), step="week")
    assert panel.sales.tolist() == [[100] * 8]


def test_a_missing_day_is_estimated_by_its_weekday_and_a_late_store_is_unknown():
    sales = np.tile(np.array([WEEK, WEEK], float), 8)
    sales[0, 18] = sales[1, -3:] = np.nan
    panel = sc.read(chain(sales, "day").drop_nulls(), step="week")
    np.testing.assert_allclose(panel.sales, [[100] * 8, [100] * 7 + [np.nan]])
    assert "estimated" in kinds(panel)


def test_a_week_that_straddles_two_months_is_split_by_its_days():
    panel = sc.read(frame([70] * 14, start=date(2020, 12, 28)), step="month")
    assert panel.calendar.date(0) == "2021-01-01"
    assert panel.sales[0] == pytest.approx([310, 280, 310])


def test_week_dates_says_which_days_a_week_covers():
    table = frame([0] * 4 + [70] + [0] * 6, start=date(2021, 1, 1))  # Fridays, the fifth on 29 January
    assert sc.read(table, step="month").sales.tolist() == [[70, 0]]
    assert sc.read(table, step="month", week_dates="start").sales[0] == pytest.approx([30, 40])


def test_month_ends_become_quarter_ends():
    table = pl.DataFrame({"date": dates(7, "month", date(2021, 1, 31)), "sales": range(7)})
    panel = sc.read(table, step="quarter")
    assert (panel.calendar.date(1), panel.sales.tolist()) == ("2021-06-30", [[3, 12]])


def test_each_influencer_is_summed_in_its_own_way_and_so_is_a_plan():
    columns = {"price": [1] * 7 + [1, 2, 3, 4, 5, 6, 7], "promo": [0] * 12 + [1, 1], "offer": [""] * 12 + ["tv"] * 2}
    plan = pl.DataFrame({"date": dates(21, "day")[14:], "promo": [1, 0, 0, 0, 0, 0, 0]})
    panel = sc.read(frame([1] * 14, "day", **columns), step="week", influencers=list(columns), future=plan)
    price, promo, offer = panel.influencers
    assert price.values(0, 2).tolist() == [[1, 4]]
    assert promo.values(0, 3)[0] == pytest.approx([0, 2 / 7, 1 / 7])
    assert [offer.categories[int(code)] for code in offer.values(0, 2)[0]] == ["", "tv"]


def test_hours_sum_to_days_and_weeks_do_not_split():
    assert sc.read(frame([1] * 60, "hour"), step="day").sales.tolist() == [[24, 24]]
    with pytest.raises(sc.InputError, match="cannot be split"):
        sc.read(frame([1, 2, 3]), step="day")

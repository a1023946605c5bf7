from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import storecast as sc
from storecast.core.calendar import Calendar
from storecast.tables.spacing import find_calendar


@pytest.mark.parametrize(
    ("history", "future"),
    [
        (["2024-02-09", "2024-02-16", "2024-02-23"], ["2024-03-01", "2024-03-08"]),
        (["2020-12-14", "2020-12-21"], ["2020-12-28", "2021-01-04"]),
        (["2023-10-31", "2023-11-30", "2023-12-31"], ["2024-01-31", "2024-02-29", "2024-03-31"]),
        (["2023-02-28", "2023-04-30"], ["2023-05-31"]),
        (["2023-11-30", "2023-12-30", "2024-01-30"], ["2024-02-29", "2024-03-30"]),
        (["2023-11-15", "2023-12-15"], ["2024-01-15", "2024-02-15"]),
        (["2023-02-01", "2023-03-01"], ["2023-04-01"]),
        (["2023-03-31", "2023-06-30", "2023-09-30"], ["2023-12-31", "2024-03-31"]),
        (["2023-02-01", "2023-05-01", "2023-08-01"], ["2023-11-01", "2024-02-01"]),
        (["2021-06-30", "2022-06-30"], ["2023-06-30"]),
        (["2024-02-27", "2024-02-28"], ["2024-02-29", "2024-03-01"]),
    ],
)
def test_future_dates_keep_the_files_convention(history, future):
    result = sc.forecast(pl.DataFrame({"date": history, "sales": 1.0}), len(future))
    assert result.to_polars()["date"].to_list() == [date.fromisoformat(day) for day in future]


def test_hours_go_on_by_the_hour():
    table = pl.DataFrame({"date": ["2024-03-01 22:00", "2024-03-01 23:00"], "sales": 1.0})
    assert sc.forecast(table, 1).to_polars()["date"].to_list() == [datetime(2024, 3, 2)]


@pytest.mark.parametrize(
    ("dates", "first_day"),
    [
        (["2024-01-08", "2024-01-15"], "2024-01-08"),
        (["2024-01-12", "2024-01-19"], "2024-01-06"),
        (["2024-03-31", "2024-06-30"], "2024-01-01"),
        (["2024-01-15", "2024-02-15"], "2024-01-01"),
    ],
)
def test_a_period_covers_the_days_that_its_date_stands_for(dates, first_day):
    calendar = find_calendar(np.array(dates, "M8[us]"))
    edges = calendar.edges(0, 1)
    assert edges[0] == np.datetime64(first_day)
    assert calendar.positions(np.array([edges[0] - 1, edges[0], edges[1] - 1, edges[1]])).tolist() == [-1, 0, 0, 1]


def test_a_cutoff_keeps_the_periods_dated_up_to_it():
    fridays = find_calendar(np.array(["2024-01-12", "2024-01-19"], "M8[us]"))
    assert [fridays.periods_until(np.datetime64(f"2024-01-{day}")) for day in (11, 12, 18, 19)] == [0, 1, 1, 2]
    assert Calendar("hour", 0).periods_until(np.datetime64("1970-01-01")) == 24
    assert Calendar("hour", 0).periods_until(np.datetime64("1970-01-01T05:00:00")) == 6


def test_fortnights_are_refused():
    with pytest.raises(sc.InputError, match="2 weeks apart"):
        sc.read(pl.DataFrame({"date": np.datetime64("2024-01-01") + 14 * np.arange(9), "sales": 1}))

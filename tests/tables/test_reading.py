from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made import chain, dates, frame, kinds, noise
from numpy.testing import assert_array_equal

import storecast as sc

NAN = np.nan


@pytest.mark.parametrize("form", ["csv", "parquet", "pandas", "lazy"])
def test_every_source_gives_the_same_panel(tmp_path, form):
    table = chain([[1.5, NAN, 3], [4, 5, 6]], promo=[0, 1, 0], offer=["a", None, "b"])
    table.write_csv(tmp_path / "sales.csv")
    table.write_parquet(tmp_path / "sales.parquet")
    frames = {"pandas": pd.DataFrame(table.to_dict(as_series=False)), "lazy": table.lazy()}
    panel = sc.read(frames.get(form, tmp_path / f"sales.{form}"), keys="store", influencers="promo,offer")
    assert_array_equal(panel.sales, [[1.5, NAN, 3], [4, 5, 6]])
    assert panel.labels.identities() == [("s00",), ("s01",)]
    assert panel.calendar.date(2) == "2021-01-18"
    assert_array_equal(panel.influencers[0].table, [[0, 1, 0]])  # one row serves both stores
    assert [panel.influencers[1].categories[int(code)] for code in panel.influencers[1].table[0]] == ["a", "", "b"]


def test_ids_stay_text(tmp_path):
    (tmp_path / "sales.csv").write_text(
        "store,date,sales\n" + "".join(f"{s},2024-01-01,1\n" for s in ("007", "7", "NA"))
    )
    assert sc.forecast(tmp_path / "sales.csv", 1, keys="store").to_polars()["store"].to_list() == ["007", "7", "NA"]


@pytest.mark.parametrize(
    ("absent", "sales", "closed"), [("zero", 0, False), ("missing", NAN, False), ("closed", NAN, True)]
)
def test_an_absent_row_means_what_the_user_says_from_the_series_first_row(absent, sales, closed):
    panel = sc.read(chain([[NAN, 2, NAN, 4], [1, 2, 3, 4]]).drop_nulls(), absent=absent)
    assert_array_equal(panel.sales[0], [NAN, 2, sales, 4])
    assert panel.closed[0].tolist() == [False, False, closed, False]


def test_rows_with_no_sales_at_the_end_are_the_plan():
    panel = sc.read(frame([1, 0, NAN, NAN], promo=[0, 1, 1, 0]), influencers="promo")
    assert panel.periods == 2
    assert_array_equal(panel.influencers[0].values(2, 5), [[1, 0, NAN]])


@pytest.mark.parametrize(
    ("narrowing", "expected"),
    [({}, [9, 9]), ({"store": "s01"}, [NAN, 9]), ({"region": "north"}, [9, NAN])],
)
def test_a_plan_may_name_all_some_or_none_of_the_labels(narrowing, expected):
    table = chain([[1, 2], [3, 4]], price=[5, 6]).with_columns(region=np.repeat(["north", "south"], 2))
    future = pl.DataFrame({"date": dates(3)[1:], "price": 9, **narrowing})
    panel = sc.read(table, keys="store", attributes="region", influencers="price", future=future)
    assert_array_equal(panel.influencers[0].values(1, 3), np.column_stack([[6, 6], expected]))


def test_an_event_counts_by_the_days_that_it_covers():
    events = pl.DataFrame({"name": "cup", "start": [date(2021, 1, 9)], "end": [date(2021, 1, 17)]})
    (cup,) = sc.read(frame([1, 2, 3]), events=events).influencers
    assert cup.values(0, 4)[0] == pytest.approx([2 / 7, 1, 0, 0])


def test_a_note_says_when_most_series_end_before_the_file_does():
    sales = 100 * noise((3, 20))
    sales[:2, -1] = NAN
    assert "ended_earlier" in kinds(sc.forecast(chain(sales).drop_nulls(), 2))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (frame([1, 2]), {"target": "sale"}, "Did you mean sales"),
        (frame([1, 2]), {"country": "XX"}, "country XX"),
        (frame([1, 2]), {"influencer": "x"}, "Did you mean influencers"),
        (frame([NAN, NAN]), {}, "no values for sales"),
        (frame([1, np.inf]), {}, "row 1, column sales: 'inf'"),
        (frame([1, 2], size=["s", "m"]), {"attributes": "size"}, "constant within a series"),
        (frame(np.ones(99), id=[f"n{i}" for i in range(99)]), {"influencers": "id"}, "99 categories"),
        (frame([1, 2], p=[0, 1]), {"influencers": "p", "future": frame([1])}, "none of the columns"),
        (
            frame([1, 2], p=[0, 1]),
            {"influencers": "p", "future": pl.DataFrame({"date": ["2021-01-18"] * 2, "p": [0, 1]})},
            "different value",
        ),
        (
            frame([1, 2]),
            {"events": pl.DataFrame({"name": "a", "start": "2021-02-01", "end": "2021-01-01"})},
            "end is before the start",
        ),
    ],
)
def test_bad_input_names_its_cause(table, options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.read(table, **options)

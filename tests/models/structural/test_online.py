import numpy as np
import polars as pl
import pytest
from made import chain, dates, frame, kinds, noise, wave
from numpy.testing import assert_allclose

import storecast as sc
from storecast.models.structural.fluctuation import follow

MODEL, START, DAYS = sc.models.Structural(), 1100, 1250
TIME = np.arange(DAYS)
PROMO = (np.random.default_rng(0).random(DAYS) < 0.2).astype(int)
SHAPE = 100 * wave(DAYS, 7) * wave(DAYS, 365.25) * (1 + 0.3 * PROMO)


def stores(first=1.0, count=8, seed=0):
    """`first` multiplies the first store's sales."""
    sales = SHAPE * noise((count, DAYS), seed=seed)
    sales[0] *= first
    return sc.read(chain(sales, "day", promo=PROMO), influencers="promo", country="DE")


def daily(panel, days, model=MODEL):
    fitted = model.fit(panel.until(START), 14)
    for day in range(START, START + days):
        fitted = fitted.update(panel.until(day + 1).since(day))
        yield day, fitted


def last(panel, days, model=MODEL):
    return list(daily(panel, days, model))[-1][1]


def test_a_filter_that_is_resumed_ends_as_one_that_never_stopped():
    u = np.random.default_rng(0).normal(size=(3, 300)).cumsum(axis=1)
    u[1, 250:260] = u[2, :100] = np.nan
    settings = 5, 50, 0.1, np.full(3, 0.07)
    resumed = follow(u[:, 230:].copy(), *settings, resumed=follow(u[:, :250].copy(), *settings, last=20).saved)
    for name in ("mean", "variance", "drift"):
        assert_allclose(getattr(resumed, name), getattr(follow(u, *settings), name), rtol=1e-3, atol=1e-5)


def test_thirty_updates_need_no_full_fit_and_end_at_a_fresh_one(monkeypatch):
    panel = stores()
    fresh = MODEL.fit(panel.until(START + 30), 14).forecast()
    monkeypatch.setattr("storecast.models.structural.online.fit_panel", None)
    fitted = last(panel, 30)
    assert_allclose(fitted.forecast().mean, fresh.mean, rtol=0.03)
    assert_allclose(*(np.diff(each.quantiles([0.1, 0.9])) for each in (fitted.forecast(), fresh)), rtol=0.15)
    assert (fitted.learnt.knots[:, 15:] >= START - 29).all()
    assert fitted.learnt.knots.max() > START + 10


def test_an_update_reads_nothing_of_the_distant_past():
    panel = stores()
    fitted = MODEL.fit(panel.until(START), 14)
    new = panel.until(START + 3).since(START)
    wanted = fitted.update(new).forecast().mean
    fitted.panel.sales[:, :500] *= noise((8, 500), 1.0)
    assert_allclose(fitted.update(new).forecast().mean, wanted, rtol=1e-12)


def test_the_seasons_are_fitted_anew_within_a_quarter():
    anchors = [fitted.learnt.anchor.periods for _, fitted in daily(stores(), 95)]
    assert sorted(set(anchors)) == [START, START + 92]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("slope", "word"), [(0.01, "up"), (-0.01, "down")])
def test_a_change_of_trend_is_reported_soon_and_near_its_date(seed, slope, word):
    panel = stores(np.exp(slope * np.maximum(TIME - START - 20, 0)), seed=seed)
    day, note = next(
        (day, note) for day, fitted in daily(panel, 60) for note in fitted.notes if note.kind == "trend_change"
    )
    assert START + 20 < day <= START + 20 + 21
    assert note.count == 1
    told, _, date = note.examples[0].rpartition(" near ")
    assert told == f"store s00 {word}"
    assert abs(np.datetime64(date) - np.datetime64(dates(DAYS, "day")[START + 20])) <= np.timedelta64(12, "D")


def test_noise_and_a_wandering_level_are_no_change_of_trend():
    walks = np.exp(np.random.default_rng(1).normal(0, 0.008, (60, DAYS)).cumsum(axis=1) * (np.arange(60) % 2)[:, None])
    panel = sc.read(chain(SHAPE * walks * noise((60, DAYS)), "day", promo=PROMO), influencers="promo")
    assert sum(note.count for _, each in daily(panel, 45) for note in each.notes if note.kind == "trend_change") <= 1


@pytest.mark.parametrize("model", [MODEL, sc.models.Auto()], ids=["structural", "auto"])
@pytest.mark.parametrize(
    ("first", "level"),
    [
        (np.where(TIME >= START + 5, 2, 1), 2),
        (np.where(TIME == START + 29, 1000, 1), 1),
        (np.where((TIME >= START + 2) & (TIME < START + 12), 0.2, 1), 1),
        (np.where((TIME >= START + 2) & (TIME < START + 26), np.nan, 1), 1),
    ],
    ids=["a new level", "a keying error", "a short slump", "a long gap"],
)
def test_what_befalls_a_series_between_full_fits_is_handled_as_a_fresh_fit_would(model, first, level):
    result = last(stores(first), 30, model).forecast()
    assert result.mean[0].sum() == pytest.approx(level * SHAPE[START + 30 : START + 44].sum(), rel=0.08)


@pytest.mark.parametrize("back", [3, 25, 300])
def test_corrected_sales_count_however_far_back_they_lie(back):
    wrong, right = stores(np.where(START - back <= TIME, 1.4, 1)), stores()
    mended = MODEL.fit(wrong.until(START), 14).update(right.take(slice(1)).until(START).since(START - back))
    assert_allclose(mended.forecast().mean, MODEL.fit(right.until(START), 14).forecast().mean, rtol=0.04)


def test_a_correction_that_adds_no_period_is_not_taken_for_outliers():
    right = stores(np.where(TIME >= START - 21, 2, 1))
    mended = MODEL.fit(stores().until(START), 14).update(right.take(slice(1)).until(START).since(START - 21))
    assert mended.forecast().mean[0].sum() == pytest.approx(2 * SHAPE[START : START + 14].sum(), rel=0.08)


@pytest.mark.parametrize("read_first", [False, True])
def test_a_disruption_that_is_declared_with_newer_sales_reaches_back_before_them(read_first):
    days = dates(DAYS, "day")
    table = chain(SHAPE * noise((3, DAYS)) * np.where((TIME >= START - 40) & (TIME < START), 0.4, 1), "day")
    fitted, new = MODEL.fit(sc.read(table).until(START), 14), table.filter(date=days[START])
    span = {"disruptions": pl.DataFrame({"start": [days[START - 40]], "end": [days[START - 1]]})}
    updated = fitted.update(sc.read(new, step="day", **span)) if read_first else fitted.update(new, **span)
    assert updated.forecast().mean.mean() == pytest.approx(SHAPE[START + 1 : START + 15].mean(), rel=0.1)


def test_absent_rows_are_still_zeros_in_files_of_one_day():
    rates = np.array([0.1, 0.3, 20, 20, 20])[:, None]
    table = chain(np.random.default_rng(0).poisson(rates, (5, 460)), "day").rename({"store": "item"})
    table, days = table.filter(pl.col("sales") > 0), dates(460, "day")
    fitted = MODEL.fit(sc.read(table.filter(pl.col("date") < days[400]), absent="zero"), 7)
    for day in days[400:]:
        fitted = fitted.update(table.filter(date=day))
    assert_allclose(fitted.panel.sales, sc.read(table, absent="zero").sales)


def test_a_store_that_changes_country_leaves_the_holidays_of_the_others():
    fourth = (dates(DAYS + 40, "day").dt.strftime("%m%d") == "0704").to_numpy()
    stop = np.flatnonzero(fourth)[-1] - 5
    table = chain(100 * noise((8, stop + 1), 0.02) * (1 + fourth[: stop + 1]), "day", cc="US")
    wrong = table.with_columns(cc=pl.when(pl.col("store").is_in(["s00", "s07"])).then(pl.lit("DE")).otherwise("cc"))
    fitted = MODEL.fit(sc.read(wrong, country="cc").until(stop), 14)
    updated = fitted.update(table.filter(pl.col("store") != "s07", date=table["date"].max()))
    assert updated.forecast().mean[:7, 4] == pytest.approx(200, rel=0.1)


@pytest.mark.parametrize(
    ("before", "after"), [(["none", "tv"], ["none", "app"]), ([0, 0], [0, 1]), ([5.0, 5.0], [5.0, 4.0])]
)
def test_an_influencer_that_is_new_to_a_series_is_learnt_at_once(before, after):
    on = np.random.default_rng(1).random(DAYS) < 0.3
    own = np.where(TIME < START, np.array(before)[1 * on], np.array(after)[1 * on])
    others = chain(
        100 * noise((7, DAYS), 0.03),
        "day",
        offer=np.array([before[0], before[1] if before[0] == "none" else after[1]])[1 * on],
    )
    first = frame(100 * noise(DAYS, 0.03) * (1 + on * (TIME >= START)), "day", store="a", offer=own)
    mean = last(sc.read(pl.concat([first, others]), influencers="offer"), 40).forecast().mean[0]
    assert mean == pytest.approx(100 * (1 + on[START + 40 : START + 54]), rel=0.2)


def test_an_event_that_is_added_ahead_with_no_new_sales_counts(tmp_path):
    days, fairs = dates(DAYS, "day"), [100, 400, 700, 900, START + 3]
    events = pl.DataFrame({"name": "fair", "start": days[fairs]})
    table = chain(100 * noise((8, START), 0.02) * (1 + np.isin(TIME[:START], fairs)), "day")
    sc.forecast(table, 7, "structural", events=events[:-1], save=tmp_path / "model")
    assert sc.forecast(load=tmp_path / "model", events=events).mean[:, 3] == pytest.approx(200, rel=0.05)


def test_a_new_series_and_a_new_horizon_can_come_with_an_update():
    fitted = last(stores(), 3)
    newcomer = frame(
        2 * (SHAPE * noise(DAYS))[START - 400 : START + 3], "day", dates(DAYS, "day")[START - 400], store="new"
    )
    newcomer = newcomer.with_columns(promo=pl.Series(PROMO[START - 400 : START + 3]))
    result = fitted.update(sc.read(newcomer, keys="store", influencers="promo"), 20).forecast()
    assert result.mean.sum(axis=1) / SHAPE[START + 3 : START + 23].sum() == pytest.approx([2, *[1] * 8], rel=0.05)


def test_an_updated_fit_is_saved_explained_and_updated_again(tmp_path):
    panel = stores(np.where(TIME >= START + 5, 2, 1))
    fitted = last(panel, 20)
    fitted.save(tmp_path / "model")
    new = panel.until(START + 21).since(START + 20)
    again = sc.load(tmp_path / "model").update(new)
    assert_allclose(again.forecast().mean, fitted.update(new).forecast().mean, rtol=1e-9)
    impacts = again.explain({"store": "s03"}).explanation.total.impacts
    assert impacts["residual"] < 15
    assert impacts.get("other", 0) < 1


def test_closed_days_are_still_known_to_an_update_of_a_long_history():
    table = frame(100 * noise(2000), "day").with_columns(pl.col("sales") * (pl.col("date").dt.weekday() < 7))
    panel = sc.read(table)
    result = MODEL.fit(panel.until(1990), 7).update(panel.since(1990)).forecast()
    assert sorted(result.mean[0]) == pytest.approx([0, *[100] * 6], rel=0.03)
    assert "closed_weekly" in kinds(result)


def test_minibatches_reach_the_full_fit_on_a_part_of_the_rows(monkeypatch):
    from storecast.models.structural import minibatch

    hours, steps = 3 * 8766, []
    panel = sc.read(
        frame(100 * wave(hours, 24) * wave(hours, 168, 0.1) * wave(hours, 8766) * noise(hours, 0.03), "hour")
    )
    monkeypatch.setattr(minibatch, "vary", lambda *given, vary=minibatch.vary: steps.append(vary(*given)))
    quick = sc.models.Structural(minibatch=1000).fit(panel, 168).forecast()
    assert_allclose(quick.mean, MODEL.fit(panel, 168).forecast().mean, rtol=0.01)
    assert 0 < len(steps) < 0.7 * 3 * hours / 1000  # of at least three rounds


def test_a_whole_pass_of_minibatches_is_the_full_fit():
    panel = sc.read(frame(100 * wave(700, 7) * noise(700, 0.5), "day"))
    both = (sc.models.Structural(minibatch=size, plain=True).fit(panel, 7).forecast() for size in (100, None))
    assert_allclose(*(each.quantiles([0.1, 0.9]) for each in both), rtol=0.003)


def test_minibatches_do_not_stop_before_a_rare_promotion():
    promo = np.isin(np.arange(12_001) // 12, [300, 700, 1000]).astype(int)
    sales = np.r_[(100 * wave(12_001, 24) * noise(12_001, 0.005) * (1 + promo))[:-1], np.nan]
    result = sc.forecast(frame(sales, "hour", promo=promo), 1, "structural", influencers="promo", set="minibatch=100")
    assert result.mean[0, 0] == pytest.approx(200, rel=0.02)


def test_daily_updates_find_a_lockdown_within_a_week_of_its_end_and_keep_it_set_aside():
    sales = SHAPE * noise((8, DAYS)) * np.where((TIME >= START + 3) & (TIME < START + 24), 0.1, 1)
    panel = sc.read(chain(sales, "day", promo=PROMO), influencers="promo")
    for day, fitted in daily(panel, 50):
        if day >= START + 38:
            assert fitted.set_aside[:, START + 4 : START + 23].all()
    assert fitted.forecast().mean.mean() == pytest.approx(SHAPE[START + 50 : START + 64].mean(), rel=0.08)

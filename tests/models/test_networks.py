import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
import torch
from made import ahead, chain, dates, frame, kinds, noise, wave
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load
from scipy import stats

import storecast as sc
from storecast.models.deep.network import inverse_scatter, losses, parameters
from storecast.models.deep.output import draw

DeepAR = sc.models.DeepAR
EVENLY = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)[None, None]


def drawn(mean, scatter, tails, units):
    return draw(*(np.array([[each]], float) for each in (mean, scatter, tails)), np.array([units], float), EVENLY)[0, 0]


@pytest.mark.parametrize(("mean", "scatter"), [(0.2, 3), (4, 0.3), (60, 0.01)])
def test_counts_are_drawn_from_the_negative_binomial(mean, scatter):
    values, twin = drawn(mean, scatter, 9, 1), stats.nbinom(1 / scatter, 1 / (1 + scatter * mean))
    assert_array_equal(values.round(), twin.ppf(stats.norm.cdf(EVENLY[0, 0])))
    assert values.mean() == pytest.approx(mean, rel=0.002)


@pytest.mark.parametrize("tails", [4, 7, 40])
def test_other_sales_are_students_t_on_their_root(tails):
    values = drawn(50, 0.04, tails, 0)
    roots = 2 * (np.sqrt(values / np.median(values)) - 1) / 0.2
    assert_allclose(np.quantile(roots, [0.01, 0.1, 0.8]), stats.t(tails).ppf([0.01, 0.1, 0.8]), rtol=0.03)
    assert values.mean() == pytest.approx(50, rel=0.002)


@pytest.mark.parametrize("expected", [0.0, 2.5])
def test_the_loss_is_the_negative_log_likelihood_up_to_a_constant(expected):
    outputs, ratio = torch.randn(50, 3, dtype=torch.double, generator=torch.Generator().manual_seed(0)), 1.6
    given = (torch.full((50,), each, dtype=torch.double) for each in (ratio, 0.5, expected))
    shift, log_scale, tails = parameters(outputs, torch.tensor(0.5))
    if expected:
        shape = inverse_scatter(log_scale)
        twin = stats.nbinom(shape, shape / (shape + expected * shift.exp())).logpmf(ratio * expected)
    else:
        centre = (shift / 2).exp()
        twin = stats.t(tails, centre, centre * log_scale.exp() / 2).logpdf(ratio**0.5)
    assert np.ptp(losses(outputs, *given, True).numpy() + twin) < 0.002


def echoing(weights, periods=150, seed=0):
    """Series whose every deviation from 100 comes again, times their weight, in the next period."""
    rng, values = np.random.default_rng(seed), np.zeros((len(weights), periods))
    for t in range(1, periods):
        values[:, t] = weights * values[:, t - 1] + rng.normal(0, 4, len(weights))
    return 100 + values


@pytest.mark.parametrize("model", [DeepAR(), sc.models.LSTM()], ids=["deepar", "lstm"])
def test_a_network_learns_an_autoregression_and_its_paths_carry_it_on(model):
    sales = echoing(np.full(100, -0.8))
    result = sc.forecast(chain(sales), 3, model, clean=False)
    slopes = np.polyfit(sales[:, -1] - 100, result.mean, 1)[0]
    assert slopes == pytest.approx([-0.8, 0.64, -0.51], abs=0.17)
    widths = np.diff(result.quantiles([0.1, 0.9])).mean(axis=0)[:, 0] / 2.563
    assert widths == pytest.approx(4 * np.sqrt([1, 1.64, 2.05]), rel=0.25)


def test_a_label_is_learnt_and_an_unseen_one_is_served():
    sales = echoing(np.tile([0.0, -0.8], 60))
    kind = pl.when(pl.col("store").str.slice(1).cast(int) % 2 == 0).then(pl.lit("calm")).otherwise(pl.lit("jumpy"))
    table = chain(sales).with_columns(kind=kind)
    fitted = DeepAR(cleaning=None).fit(sc.read(table, attributes="kind"), 2)
    jumpy = np.array(fitted.panel.labels["kind"].texts()) == "jumpy"
    assert not np.allclose(fitted.learnt.embedded[jumpy][0], fitted.learnt.embedded[~jumpy][0])
    assert (fitted.learnt.embedded[jumpy] == fitted.learnt.embedded[jumpy][0]).all()
    newcomer = frame(300 * noise(150, 0.02), store="zz", kind="outlet")
    updated = fitted.update(sc.read(newcomer, keys="store", attributes="kind"))
    assert not updated.learnt.embedded[-1].any()
    assert updated.forecast().mean[-1] == pytest.approx(300, rel=0.06)


def test_slow_movers_get_whole_counts_and_their_mean():
    sales = np.random.default_rng(0).poisson(0.7, (60, 100))
    result = sc.forecast(chain(sales), 6, "deepar")
    assert result.mean.mean() == pytest.approx(0.7, rel=0.06)
    assert np.median(result.quantiles([0.1, 0.9]), axis=(0, 1)).tolist() == [0, 2]


@pytest.mark.parametrize("model", ["deepar", "lstm"])
def test_rare_large_orders_are_forecast_near_their_mean(model):
    rng = np.random.default_rng(1)
    draws = [(rng.random(156) < 0.06) * rng.integers(200, 900, 156) for _ in range(12)]
    ratios = [sc.forecast(frame(each), 16, model).mean.mean() / each.mean() for each in draws if each[-52:].any()]
    assert 0.4 < min(ratios) < max(ratios) < 2.5


@pytest.mark.parametrize("model", ["deepar", "chronos"])
def test_a_plan_moves_the_forecast(model, request):
    model = request.getfixturevalue("real_chronos") if model == "chronos" else model
    promo = (np.random.default_rng(0).random(204) < 0.25).astype(int)
    promo[-4:] = 0
    table = chain([ahead(each, 4) for each in 100 * (1 + 0.5 * promo) * noise((3, 204), 0.02)], promo=promo)
    plan = pl.DataFrame({"date": dates(204)[-4:], "promo": [0, 1, 0, 0]})
    result = sc.forecast(table, 4, model, influencers="promo", future=plan)
    assert result.mean.mean(axis=0) == pytest.approx([100, 150, 100, 100], rel=0.05)


def test_the_weights_are_saved_as_safetensors_and_training_resumes_from_them(tmp_path):
    table = chain(echoing(np.full(30, -0.8)))
    panel = sc.read(table)
    DeepAR().fit(panel.until(149), 4).save(tmp_path / "model")
    before = load(ZipFile(tmp_path / "model").read("0.safetensors"))
    after = load(sc.load(tmp_path / "model").update(panel.since(149)).learnt.trained.weights)
    moved = np.linalg.norm(after["straight"] - before["straight"]) / np.linalg.norm(before["straight"])
    assert 0 < moved < 0.2


def test_the_seed_changes_the_training_and_nothing_of_the_users():
    table, state, threads = chain(echoing(np.full(10, -0.8))), torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (sc.forecast(table, 2, "deepar", seed=seed).mean for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


def test_a_batch_in_several_shards_trains_alike_on_any_threads():
    panel, model = sc.read(chain(echoing(np.full(60, -0.8)))), DeepAR(batch=512, epochs=1)
    assert_array_equal(*(sc.forecast(panel, 2, model, threads=threads).mean for threads in (1, 2)))


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr("storecast.models.baseline.keeping.LARGE", 0)
    sales = 100 * np.repeat([wave(170, 52.18, size) for size in (0.3, -0.3, 0.1, 0.5)], 8, 0) * noise((32, 170), 0.02)
    return chain(sales).with_columns(dept=(pl.col("store").str.slice(1).cast(int) // 8).cast(str))


@pytest.mark.parametrize("weeks", [1, 13, 14])
def test_a_large_panel_keeps_its_factors_for_a_quarter_and_ends_near_a_fresh_fit(large, weeks):
    panel = sc.read(large, attributes="dept")
    updated = DeepAR().fit(panel.until(170 - weeks), 8).update(panel.since(170 - weeks))
    assert updated.learnt.kept.periods == (170 - weeks if weeks <= 13 else 170)
    assert_allclose(updated.forecast().mean, DeepAR().fit(panel, 8).forecast().mean, rtol=0.05)


def test_a_correction_of_last_year_reaches_the_kept_season(large):
    peak = (pl.col("date") == dates(170)[120]) & (pl.col("dept") == "0")
    wrong = large.with_columns(pl.col("sales") * (1 + peak))
    fitted = DeepAR(cleaning=sc.Cleaning(outliers="none")).fit(sc.read(wrong, attributes="dept"), 8)
    mended = fitted.update(sc.read(large.filter(pl.col("dept") == "0"), attributes="dept")).forecast().mean
    assert fitted.forecast().mean[0, 2] > 1.2 * mended[0, 2]
    assert mended[0] == pytest.approx(100 * wave(178, 52.18)[170:], rel=0.06)
    assert_allclose(mended[8:], fitted.forecast().mean[8:], rtol=1e-5)


def test_a_new_series_gets_its_groups_season_while_the_others_keep_theirs(large):
    others, new = large.filter(pl.col("store") != "s00"), large.filter(store="s00")[-10:]
    fitted = DeepAR().fit(sc.read(others, attributes="dept"), 12)
    updated = fitted.update(new).forecast().mean
    assert updated[0] == pytest.approx(100 * wave(182, 52.18)[170:], rel=0.08)
    assert_allclose(updated[1:], fitted.forecast().mean, rtol=1e-5)


def test_auto_takes_the_networks_only_when_asked(tiny_chronos, tmp_path):
    panel = sc.read(chain(100 * noise((4, 60))))
    fitted = sc.models.Auto(also="deepar,chronos", checkpoint=tiny_chronos).fit(panel, 4)
    assert fitted.learnt.members.names[-2:] == ("deepar", "chronos")
    assert fitted.forecast().mean == pytest.approx(100, rel=0.05)
    fitted.save(tmp_path / "model")
    assert_allclose(sc.load(tmp_path / "model").forecast().mean, fitted.forecast().mean, rtol=1e-6)
    code = "import sys, storecast as sc; sc.forecast(sc.simulate('fuel'), 2); assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_chronos_takes_categories_events_and_holidays(tiny_chronos):
    table = chain([ahead(each, 5) for each in noise((2, 400))], "day", offer=["none", "a", "b", "none"] * 100)
    events = pl.DataFrame({"name": ["fair"] * 2, "start": dates(400, "day")[[50, 397]]}).with_columns(end="start")
    model = sc.models.Chronos(checkpoint=tiny_chronos)
    results = [
        sc.forecast(table, 5, model, **options)
        for options in ({}, {"influencers": "offer"}, {"events": events}, {"country": "DE"})
    ]
    assert len({result.mean.tobytes() for result in results}) == 4
    assert not any("failed" in kinds(result) for result in results)


def test_a_folder_with_no_checkpoint_is_an_error_with_the_remedy(tmp_path):
    with pytest.raises(sc.InputError, match=r"(?s)cannot be loaded.*checkpoint=FOLDER"):
        sc.forecast(frame(noise(30)), 2, sc.models.Chronos(checkpoint=str(tmp_path)))


@pytest.mark.parametrize(
    ("call", "module", "extra"),
    [
        (lambda sales: sc.forecast(sales, 2, "lstm"), "torch", "deep"),
        (lambda sales: sc.forecast(sales, 2, set="also=chronos"), "chronos", "pretrained"),
        (lambda sales: sc.tune(sales, "theta"), "optuna", "tune"),
    ],
)
def test_a_missing_extra_is_an_error_with_the_install_command(call, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(sc.InputError, match=rf"pip install '\.\[{extra}\]'"):
        call(frame(noise(30)))

import tomllib
from typing import Annotated, ClassVar

import numpy as np
import pytest
from made import assert_same, chain, kinds, noise

import storecast as sc
from storecast.cli.main import main
from storecast.evaluation.stability import Cutoffs, running_scores
from storecast.models.registry import MODELS, model_class

STEADY = chain(100 * noise((2, 80), 0.001))


class Guess(sc.Model):
    """`level`, and `wobble` above and below it in turn from one cutoff to the next."""

    level: Annotated[float, sc.Search(50.0, 150.0)] = 70
    wobble: float = 0
    cleaning: None = None
    fits: ClassVar[list[int]] = []
    allowed: ClassVar[int] = 10**6

    def learn(self, panel, horizon):
        if len(self.fits) >= self.allowed:
            raise KeyboardInterrupt
        self.fits.append(panel.periods)
        mean = np.full((len(panel), horizon), self.level + self.wobble * (-1) ** (panel.periods // 2))
        return sc.Normal(mean, 0 * mean)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Guess, "fits", [])


def trials(result):
    return result.to_polars().drop("seconds")


def test_the_search_finds_the_level_and_cuts_poor_trials_short():
    result = sc.tune(STEADY, Guess(), horizon=4, trials=25)
    assert result.changed
    assert result.model.level == pytest.approx(100, abs=3)
    assert trials(result).row(0) == pytest.approx((0, "done", "70", 0.3, 0.3, 0), abs=1e-3)
    assert 5 < (trials(result)["state"] == "pruned").sum() < 22
    assert len(Guess.fits) < 26 * 4


def test_a_swing_counts_against_a_model_with_the_same_errors():
    steady, swinging = (
        list(running_scores(model, sc.read(STEADY), [60, 62, 64], 4))[-1]
        for model in (Guess(level=90), Guess(level=100, wobble=10))
    )
    assert steady == pytest.approx((0.1, 0), abs=1e-3)
    assert swinging == pytest.approx((0.1, 0.2), abs=1e-3)
    assert steady.beats(swinging)


def test_a_winner_that_loses_on_the_dates_that_the_search_did_not_see_is_not_taken():
    sales = 100 * noise((2, 80), 0.001)
    sales[:, -4:] *= 0.7
    result = sc.tune(chain(sales), Guess(), horizon=4, trials=10)
    assert result.winner > 0
    assert result.model == Guess()
    assert "present settings stay" in str(result)


@pytest.mark.parametrize("horizon", [1, 2, 5, 16])
def test_no_date_that_the_check_scores_has_a_part_in_the_search(horizon):
    search, check = Cutoffs.of(sc.read(STEADY), horizon, 3)
    assert max(search) + max(horizon, 2) <= check[-1] == 80 - horizon


def test_an_interrupted_search_goes_on_and_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    whole, fits = sc.tune(STEADY, Guess(), horizon=4, trials=12), len(Guess.fits)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Guess, "allowed", fits + 22) or sc.tune(STEADY, Guess(), "trials.csv", horizon=4, trials=12)
    with (tmp_path / "trials.csv.study").open("ab") as journal:
        journal.write(b'{"op_code": 4, "wor')
    resumed = sc.tune(STEADY, Guess(), "trials.csv", horizon=4, trials=12)
    assert "resumed" in kinds(resumed)
    assert_same(trials(resumed), trials(whole))
    assert len(Guess.fits) < 2 * fits + 4
    assert [path.name for path in tmp_path.iterdir()] == ["trials.csv"]


def test_trials_on_other_sales_are_not_resumed():
    sc.tune(STEADY, Guess(), horizon=4, trials=3, study="study")
    assert "resumed" in kinds(sc.tune(STEADY, Guess(), horizon=4, trials=4, study="study"))
    assert "resumed" not in kinds(sc.tune(chain(noise((2, 80))), Guess(), horizon=4, trials=3, study="study"))


def test_a_budget_of_time_ends_the_search():
    assert len(trials(sc.tune(STEADY, Guess(), horizon=4, minutes=1e-9))) == 2


def test_a_few_choices_are_each_tried_once():
    table = trials(sc.tune(STEADY, "smoothing", horizon=4, only="trend"))
    assert sorted(table["trend"][1:]) == ["default", "false", "true"]


def test_the_settings_are_written_for_config_and_the_rest_of_the_file_is_kept(tmp_path, capfd):
    rising = chain((100 + 3 * np.arange(80)) * noise((2, 80), 0.01)).rename({"sales": "net"}).with_columns(gross=1)
    rising.write_csv("sales.csv")
    (tmp_path / "ours.toml").write_text('# ours\nquantiles = [0.5]\ntarget = "net"\n')
    command = "tune sales.csv --model theta --horizon 6 --trials 8 --config ours.toml --out ours.toml"
    assert main(command.split()) == 0
    text = (tmp_path / "ours.toml").read_text()
    assert text.startswith('# ours\nquantiles = [0.5]\ntarget = "net"\n')
    drift = float(tomllib.loads(text)["set"][0].removeprefix("drift="))
    assert drift != sc.models.Theta().drift
    wanted = sc.forecast(rising, 6, sc.models.Theta(drift=drift), target="net", quantiles=[0.5])
    assert_same(sc.forecast("sales.csv", config="ours.toml").to_polars(), wanted.to_polars())


@pytest.mark.parametrize("name", [name for name in MODELS if model_class(name).searched()])
def test_every_declared_range_holds_only_settings_that_the_model_takes(name):
    from storecast.api.choosing import changed
    from storecast.core.settings import written_value

    for setting, searched in model_class(name).searched().items():
        for value in searched.choices or (searched.low, searched.high):
            model = changed(model_class(name)(), {setting: written_value(value)})
            assert written_value(getattr(model, setting)) in (written_value(value), f"{value}.0")


def test_deepar_is_searched_over_the_usual_ranges():
    ranges = {name: str(each) for name, each in sc.models.DeepAR.searched().items()}
    assert ranges == {"context": "16 to 150", "batch": "256 | 512 | 1024 | 2048", "learning_rate": "0.0001 to 0.1"}
    assert len(trials(sc.tune(STEADY, sc.models.DeepAR(epochs=1), horizon=4, trials=1, windows=2))) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "seasonal-naive"}, "no setting to tune"),
        ({"only": "drfit"}, "Did you mean drift"),
        ({"horizon": 40}, "too few to tune"),
        ({"study": "notes.txt"}, "not a file of trials"),
        ({"out": "settings.yaml"}, "cannot tell the format"),
    ],
)
def test_what_cannot_be_tuned_is_refused_with_nothing_spoilt(options, message, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(sc.InputError, match=message):
        sc.tune(STEADY, **{"model": "theta", "horizon": 4} | options)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_the_settings_in_the_file_that_is_written_are_the_ones_to_beat(tmp_path):
    (tmp_path / "ours.toml").write_text('model = "theta"\nset = ["drift=0.9"]\n')
    assert trials(sc.tune(STEADY, "theta", "ours.toml", horizon=4, trials=1))["drift"][0] == "0.9"


def test_a_backtests_config_is_tuned_in_place(tmp_path):
    STEADY.write_csv("sales.csv")
    (tmp_path / "ours.toml").write_text('model = ["theta", "structural"]\nset = "changepoints=3"\nno-clean = true\n')
    assert main(["tune", "sales.csv", "--horizon=4", "--trials=1", "--config=ours.toml", "--out=ours.toml"]) == 0
    written = tomllib.loads((tmp_path / "ours.toml").read_text())
    assert (written["model"], written["set"][-1]) == (["theta", "structural"], "changepoints=3")
    assert written.keys() == {"model", "set", "no-clean", "horizon"}
    assert main(["forecast", "sales.csv", "--config=ours.toml", "--out=out.csv"]) == 0

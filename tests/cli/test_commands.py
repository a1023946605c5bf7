import io
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from made import ahead, assert_same, chain, dates, noise

import storecast as sc
from storecast.cli.main import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("storecast.cli.outputs.cap_libraries", lambda threads: None)  # it would outlast the test
    promo = (np.arange(64) % 5 == 0).astype(int)
    chain([ahead(100 * (1 + promo) * noise(64, seed=seed), 4) for seed in (1, 2)], promo=promo).write_csv("sales.csv")
    return tmp_path


@pytest.fixture
def run(capfd):
    def run(command, status=0):
        assert main(command.split()) == status
        return capfd.readouterr()

    return run


def table(text):
    return pl.read_csv(io.StringIO(text), try_parse_dates=True)


def test_a_pipe_gets_the_table_that_python_gives(run):
    piped = table(run("forecast sales.csv --horizon 4 --influencers promo --quantiles 0.975,0.5 --threads 1").out)
    assert piped.columns == ["store", "date", "forecast", "p50", "p97.5", "model"]
    assert_same(piped, sc.forecast("sales.csv", 4, influencers=["promo"], quantiles=[0.5, 0.975]).to_polars())


@pytest.mark.parametrize(("name", "read"), [("out.csv", pl.read_csv), ("out.parquet", pl.read_parquet)])
def test_out_writes_the_format_of_its_extension(run, name, read):
    assert run(f"forecast sales.csv --out {name}").out == ""
    assert read(name).shape == (2 * 16, 7)


def test_a_terminal_gets_a_summary_with_labels_as_plain_text(run, monkeypatch):
    chain([noise(20)] * 2).with_columns(pl.col("store") + "[bold]\x1b[2J").write_csv("odd.csv")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = run("forecast odd.csv").out
    assert "s01[bold]" in shown
    assert "\x1b[2J" not in shown
    assert "coverage" in run("backtest sales.csv --horizon 4 --by store").out


def test_a_label_cannot_start_a_formula_in_a_spreadsheet(run):
    pl.DataFrame({"store": ["=1+1", "-7", "a"], "date": "2024-01-01", "sales": 1}).write_csv("odd.csv")
    assert table(run("forecast odd.csv --keys store --horizon 1").out)["store"].to_list() == ["-7", "'=1+1", "a"]


def test_a_saved_model_serves_alone_under_a_new_plan_and_with_newer_sales(run):
    first = run(f"forecast sales.csv --horizon 4 --influencers promo --cutoff {dates(64)[55]} --save model").out
    assert_same(table(run("forecast --load model").out), table(first))
    pl.DataFrame({"date": dates(60)[56:], "promo": 1}).write_csv("plan.csv")
    assert table(run("forecast --load model --future plan.csv").out)["forecast"].to_numpy() == pytest.approx(
        200, rel=0.1
    )
    pl.read_csv("sales.csv").filter(pl.col("date") > str(dates(64)[55])).write_csv("newer.csv")
    updated, fresh = run("forecast newer.csv --load model"), run("forecast sales.csv --horizon 4 --influencers promo")
    assert table(updated.out)["date"].equals(table(fresh.out)["date"])
    assert table(updated.out)["forecast"].to_numpy() == pytest.approx(table(fresh.out)["forecast"].to_numpy(), rel=0.01)


def test_set_changes_a_models_setting(run):
    plain = table(run("forecast sales.csv --model structural --set plain=true --set changepoints=2").out)
    assert_same(plain, sc.forecast("sales.csv", model=sc.models.Structural(plain=True, changepoints=2)).to_polars())


def test_backtest_has_the_contracts_columns(run):
    scores = table(run("backtest sales.csv --horizon 4 --by store,ahead --predictions p.parquet").out)
    assert " ".join(scores.columns) == (
        "model cutoff store ahead wape local_wape median_wape mape mae rmse r2 mase wql coverage bias seconds"
    )
    assert len(scores) == len(pl.read_parquet("p.parquet")) == 2 * 5 * 2 * 4


def test_models_lists_names_and_settings(run):
    assert {"structural", "seasonal-naive", "changepoints=15"} <= set(run("models").out.split())


def test_the_commands_that_the_demo_shows_give_its_files(run, folder):
    shown = [line for line in run("demo --out shop").out.splitlines() if line.startswith("$ storecast forecast shop")]
    assert len(shown) == 2
    for command in shown:
        out, report = folder / command.split()[-3], folder / command.split()[-1]
        assert "Series that need a look" in report.read_text("utf-8")
        written = out.read_text()
        out.unlink()
        run(command.removeprefix("$ storecast "))
        assert_same(table(out.read_text()), table(written))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("forecast", ["no sales", "storecast demo"]),
        ("forecast nowhere.csv", ["no file nowhere.csv"]),
        ("forecast sales.csv --keys stor", ["no column stor", "Did you mean store?"]),
        ("forecast sales.csv --model structual", ["Did you mean structural?"]),
        ("forecast sales.csv --model structural --set changepoint=3", ["Did you mean changepoints?"]),
        ("forecast sales.csv --model structural --set changepoints=-1", ["changepoints cannot be -1"]),
        ("forecast sales.csv --set plain", ["name=value"]),
        ("forecast sales.csv --horizn 3", ["Did you mean --horizon?"]),
        ("forecast sales.csv --horizon 0", ["from 1 to 10,000"]),
        ("forecast sales.csv --horizon 1000000", ["from 1 to 10,000"]),
        ("forecast sales.csv --horizon soon", ["horizon cannot be soon"]),
        ("forecast sales.csv --quantiles 10,90", ["between 0 and 1"]),
        ("forecast sales.csv --cutoff 1999-01-01", ["2021-01-04 to 2022-02-21"]),
        ("forecast sales.csv --cutoff yesterday", ["such as 2024-03-31"]),
        ("forecast sales.csv --influencers promo --save model", ["promo has no values", "--future"]),
        ("forecast sales.csv --influencers sales", ["sales", "two"]),
        ("forecast sales.csv --save sales.csv", ["would be overwritten"]),
        ("forecast sales.csv --save out.csv", ["same file"]),
        ("forecast sales.csv --load sales.csv", ["not a saved model"]),
        ("backtest sales.csv --by region", ["region is not one of the keys"]),
        ("backtest sales.csv --cutoffs 2022-02-21", ["no sales follow"]),
        ("backtest sales.csv --predictions no/p.csv", ["no folder"]),
        ("backtest sales.csv --predictions sales.csv", ["would be overwritten"]),
    ],
)
def test_bad_input_exits_with_2_names_its_cause_and_writes_nothing(run, folder, command, words):
    before = (folder / "sales.csv").read_bytes()
    message = run(f"{command} --out out.csv", status=2).err
    assert message.startswith("error: ")
    assert "pydantic" not in message
    assert all(word in message for word in words), message
    assert [path.name for path in folder.iterdir()] == ["sales.csv"]
    assert (folder / "sales.csv").read_bytes() == before


def test_a_write_that_fails_leaves_the_old_file(run, folder, monkeypatch):
    def fail(*_, **__):
        raise OSError("No space left on device")

    (folder / "out.csv").write_text("last week's")
    monkeypatch.setattr(pl.DataFrame, "write_csv", fail)
    assert "No space left" in run("forecast sales.csv --out out.csv", status=1).err
    assert {path.name: path.read_text() for path in folder.glob("[!s]*")} == {"out.csv": "last week's"}


def python(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done


def test_help_imports_nothing_heavy():
    code = "import sys; from storecast.cli.main import main; main(['forecast', '--help']); print(*sys.modules)"
    assert not {"numba", "polars", "numpy"} & set(python(code).stdout.split())


def test_the_first_run_says_that_it_compiles_and_the_second_uses_the_cache(folder):
    code = "import numpy; from storecast.models.scale import _usual_size; _usual_size(numpy.ones(3))"
    first, second = (python(code, NUMBA_CACHE_DIR=str(folder / "cache")).stderr for _ in range(2))
    assert "compiling" in first
    assert second == ""


def test_a_config_holds_the_flags_and_flags_win(run, folder):
    (folder / "job").mkdir()
    lines = (
        'horizon = 3\ninfluencers = ["promo"]\nout = "plan.csv"\nwindows = 2\nweek-dates = "start"\n[set]\nplain = true'
    )
    (folder / "job/storecast.toml").write_text(f'model = "structural"\n{lines}')
    run("forecast sales.csv --config job/storecast.toml --horizon 2")
    expected = run("forecast sales.csv --horizon 2 --influencers promo --model structural --set plain=true").out
    assert_same(table((folder / "job/plan.csv").read_text()), table(expected))
    assert len(table(run("backtest sales.csv --config job/storecast.toml").out)) == 2
    assert len(sc.forecast("sales.csv", config="job/storecast.toml").dates) == 3


def test_a_misspelt_name_in_a_config_gets_a_suggestion(run, folder):
    (folder / "storecast.toml").write_text("horizont = 3")
    assert "Did you mean horizon?" in run("forecast sales.csv --config storecast.toml", status=2).err


def test_inspect_tells_of_the_file_and_tables_its_series(run):
    told = run("inspect sales.csv")
    assert "128 rows: 2 series over 60 weeks, 2021-01-04 to 2022-02-21" in told.err
    assert "read as --date date --target sales --keys store --step week" in told.err
    assert table(told.out)["periods"].to_list() == [60, 60]


def test_clean_writes_its_table_and_the_disruptions_that_it_found(run):
    sales = 100 * noise((3, 130))
    sales[:, 70:78] *= 0.1
    chain(sales).write_csv("locked.csv")
    assert table(run("clean locked.csv --detected found.csv").out)["reason"].count() == 3 * 8
    assert len(pl.read_csv("found.csv")) == 1
    assert "disruption" not in run("forecast locked.csv --no-clean").err
    assert "disruption" not in run("forecast locked.csv --no-detect").err


def test_totals_may_be_repeated(run):
    levels = table(run("forecast sales.csv --totals all --totals store --per quarter --reconcile mint").out)["level"]
    assert levels.unique(maintain_order=True).to_list() == ["series", "all", "store"]


def test_explain_gives_components_to_a_pipe_and_sentences_beside_them(run):
    done = run("explain sales.csv --horizon 4 --influencers promo --series store=s01")
    assert table(done.out).columns == ["store", "date", "component", "value"]
    assert set(table(done.out)["store"]) == {"s01"}
    assert "promo adds" in done.err
    assert table(run("explain sales.csv --table impacts").out)["impact"].sum() == pytest.approx(200)


def test_explain_and_what_if_show_a_terminal_their_summaries(run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = run("explain sales.csv --horizon 4 --influencers promo --series store=s01 --model explainable").out
    assert all(word in shown for word in ("promo adds", "impact", "smoothing"))
    pl.DataFrame({"date": dates(64)[60:], "promo": 1}).write_csv("plan.csv")
    assert "more (+6" in run("what-if sales.csv --horizon 4 --influencers promo --versus plan.csv").out
    assert "--versus" in run("what-if sales.csv", status=2).err

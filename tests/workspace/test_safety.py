import itertools
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from deltalake import DeltaTable
from made import assert_same, shops, week, weeks

import storecast as sc
from storecast.cli.main import main
from storecast.workspace import schema

SALES, COMMAND = shops(), [sys.executable, "-m", "storecast", "workspace"]
DYING = [sys.executable, Path(__file__).parents[1] / "dying.py"]


@pytest.fixture
def ready(space, database, tmp_path):
    """A workspace with one run, and the files of its next week."""
    workspace = space(model="seasonal-naive", database=database)
    workspace.run()
    weeks(SALES, 160).write_csv(tmp_path / "new.csv")
    pl.DataFrame({"start": [week(9)]}).write_csv(tmp_path / "shut.csv")
    return workspace.store.folder, [tmp_path / "new.csv", "--disruptions", tmp_path / "shut.csv"]


def published(folder):
    """The first date of the published forecast, which must be whole."""
    table = sc.Workspace(folder).export().to_polars()
    assert len(table.drop_nans().drop_nulls()) == 36 * 8
    return table["date"].min()


def ends_well(folder):
    workspace = sc.Workspace(folder)
    status = workspace.run()
    wanted = sc.forecast(weeks(SALES, 0, 161), 8, "seasonal-naive").to_polars()
    assert_same(workspace.export().to_polars().select(wanted.columns), wanted)
    assert status.accuracy["dates"].to_list() == [1]
    assert len(pl.read_delta(workspace.store.sales.path)) == 36 * 161
    finished = status.runs.filter(state="passed")["run"]
    assert set(pl.read_delta(workspace.store.forecasts.path)["run"]) == set(finished)
    assert not list(folder.rglob(".*.part"))


def test_a_kill_at_any_step_loses_nothing_and_publishes_no_half(ready):
    folder, files = ready
    for arguments in (["add", folder, *files], ["run", folder]):
        for steps in itertools.count():
            done = subprocess.run([*DYING, str(steps), "workspace", *arguments], capture_output=True, text=True)
            status = sc.Workspace(folder).status()
            assert len(status.batches) in ((1, 3) if arguments[0] == "add" and not done.stdout else (3,))
            assert published(folder) == (week(161) if status.published.id > 1 else week(160))
            if done.returncode != -signal.SIGKILL or len(status.batches) + (status.published.id > 1) == 3 + (
                len(arguments) == 2
            ):
                break
        assert steps >= 4
    ends_well(folder)


def test_a_full_disk_is_a_clear_error_and_loses_nothing(ready):
    folder, files = ready
    for arguments in (["add", folder, *files], ["run", folder]):
        for room in (0, 1_500, 40_000, resource.RLIM_INFINITY):
            limited = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({room}, {room})); import storecast.__main__"
            done = subprocess.run(
                [sys.executable, "-c", limited, "workspace", *arguments], capture_output=True, text=True
            )
            assert "Traceback" not in done.stderr
            if done.returncode == 0:
                break
            assert done.returncode == 1
            assert "error: " in done.stderr
            assert published(folder) == week(160)
            assert len(sc.Workspace(folder).status().batches) == (1 if arguments[0] == "add" else 3)
        assert room
    ends_well(folder)


def test_commands_at_once_take_turns(ready):
    folder, files = ready
    commands = [["add", folder, *files]] * 2 + [["run", folder]] * 2
    with sc.Workspace(folder).store.writing():
        started = [subprocess.Popen([*COMMAND, *each], stderr=subprocess.PIPE, text=True) for each in commands]
        assert all("waits" in each.stderr.readline() for each in started)
    assert [each.communicate() and each.returncode for each in started] == [0] * 4
    status = sc.Workspace(folder).status()
    assert (len(status.batches), status.runs["state"].to_list()) == (3, ["passed"] * 3)
    ends_well(folder)


def test_the_migrations_make_the_tables_that_the_code_declares(space, database):
    with space(database=database).store.database.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "storecast_version"})
        assert compare_metadata(context, schema.metadata) == []


def test_a_newer_format_is_refused(space):
    store = space().store
    text = store.config.read_text()
    store.config.write_text("novelty = 1\n" + text.replace("format = 1", "format = 2"))
    with pytest.raises(sc.InputError, match="has format 2, and this storecast reads up to 1"):
        sc.Workspace(store.folder)
    store.config.write_text(text)
    with closing(sqlite3.connect(store.folder / "workspace.sqlite", isolation_level=None)) as connection:
        connection.execute("UPDATE storecast_version SET version_num = '0099'")
    with pytest.raises(sc.InputError, match="has format 0099"):
        sc.Workspace(store.folder)


def test_init_overwrites_nothing_and_a_bad_file_leaves_nothing(space, postgres, tmp_path):
    with pytest.raises(sc.InputError, match="no column"):
        space(target="turnover")
    assert not (tmp_path / "w").exists()
    space(database=(url := postgres()))
    with pytest.raises(sc.InputError, match="a workspace already"):
        space()
    with pytest.raises(sc.InputError, match="belongs to another workspace"):
        space(name="other", database=url)
    assert not list((tmp_path / "other").iterdir())


def test_a_lost_database_is_not_taken_for_an_empty_workspace(space):
    store = space().store
    for path in store.folder.glob("workspace.sqlite*"):
        path.unlink()
    with pytest.raises(sc.InputError, match="the database knows nothing of them"):
        sc.Workspace(store.folder)


def test_small_files_are_joined_and_old_models_pruned(space, monkeypatch):
    monkeypatch.setattr("storecast.workspace.bulk.MOST_SMALL", 3)
    monkeypatch.setattr("storecast.workspace.bulk.GRACE_HOURS", 0)
    workspace = space(model="seasonal-naive")
    workspace.run()
    first = workspace.export().to_polars()
    for number in range(160, 166):
        workspace.add(weeks(SALES, number))
        workspace.run()
    store = workspace.store
    for table in (store.sales, store.forecasts, store.checks):
        assert len(DeltaTable(table.path).file_uris()) < 3
        assert len(list(table.path.glob("*.parquet"))) < 6
    assert [path.name for path in (store.folder / "models").iterdir()] == ["run-7.npz"]
    assert workspace.export(1).to_polars().equals(first)


def test_the_commands_and_their_exit_statuses(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weeks(SALES, 0, 160).write_csv("old.csv")
    weeks(SALES, 160).filter(pl.col("country") != "NL").write_csv("new.csv")

    def command(line, status=0):
        assert main(["workspace", *line.split()]) == status
        return capsys.readouterr().out

    command("run w", 2)
    command("init w old.csv --out old.csv", 2)
    command("init w old.csv --model theta --horizon 2 --out f.xlsx")
    command("export w", 2)
    assert "Run 1 is published: 36 series" in command("run w")
    assert pl.read_excel("f.xlsx")["run"].unique().to_list() == [1]
    assert "set to 5.00 on 2024-02-05" in command(
        "override w --series store=001 --start 2024-02-06 --value 5 --reason x"
    )
    command("add w new.csv --step month", 2)
    assert "Batch 2: 24 rows" in command("add w new.csv")
    assert "alert: country NL: no sales from 2024-01-29 on" in command("run w --report r.html", 3)
    assert "country NL: no sales" in Path("r.html").read_text()
    assert "country NL: no sales" in command("status w")
    assert command("status w --table alerts").startswith("run,kind,subject")
    header = "store,dept,date,forecast,p10,p50,p90,model,model_forecast,run,issued_at\n"
    assert command("export w").startswith(header)
    for line in ("remove w 2", "restore w 1", "override w --withdraw 1"):
        command(line)
    assert len(command("status w --table journal").splitlines()) == 9

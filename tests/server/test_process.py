import itertools
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import httpx2
import polars as pl
from made import shops, weeks
from serving import eventually, served

import storecast as sc

START = datetime(2023, 1, 2, 12)


def client(server, token):
    return httpx2.Client(
        base_url=f"{server.url}/api/v1", headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False
    )


def test_a_kill_under_load_loses_no_acknowledged_row_and_retries_count_once(tmp_path, database):
    lines = pl.DataFrame({"station": [*"abcdefgh"]}).join(
        pl.DataFrame({"date": [START + timedelta(d) for d in range(30)]}), how="cross"
    )
    options = {"rows": "transactions", "model": "seasonal-naive", "database": database}
    workspace = sc.Workspace.init(tmp_path / "w", lines.with_columns(sales=5), **options)
    workspace.run()
    token, acknowledged = workspace.token(role="admin"), dict.fromkeys("abcdefgh", 0)

    def send(calls, station, number):
        rows = [{"station": station, "date": "2023-02-01", "sales": 1}] * 3
        calls.post("/sales", json=rows, headers={"Idempotency-Key": f"{station}{number}"}).raise_for_status()

    def flood(server, station):
        with client(server, token) as calls, suppress(httpx2.TransportError):
            for number in itertools.count():
                send(calls, station, number)
                acknowledged[station] += 1

    def stored(calls):
        return {row["station"]: row["sales"] for row in calls.get("/sales?since=2023-02-01").json()}

    with served(tmp_path / "w", tmp_path / "log") as server, ThreadPoolExecutor(8) as pool:
        floods = [pool.submit(flood, server, station) for station in acknowledged]
        eventually(lambda: min(acknowledged.values()) > 5)
        workspace.run()  # which moves some uploads to the tables while others come
        so_far = sum(acknowledged.values())
        eventually(lambda: sum(acknowledged.values()) > so_far + 50)
        server.process.kill()
        assert [each.result() for each in floods] == [None] * 8
    with served(tmp_path / "w", tmp_path / "log") as server, client(server, token) as calls:
        assert all(stored(calls)[station] in (3 * count, 3 * count + 3) for station, count in acknowledged.items())
        for station, count in acknowledged.items():
            send(calls, station, count)
        assert stored(calls) == {station: 3 * count + 3 for station, count in acknowledged.items()}


def test_a_run_survives_a_kill_of_the_server_and_of_itself_and_a_stop_is_clean(tmp_path):
    workspace = sc.Workspace.init(tmp_path / "w", weeks(shops(), 0, 160))
    token, log = workspace.token(role="admin"), tmp_path / "log"
    with served(tmp_path / "w", log) as server, client(server, token) as calls:
        assert calls.post("/runs").json()["id"] == 1
        eventually(lambda: workspace.store.run(1).state == "running")
        listed = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout.splitlines()
        server.process.kill()
        for child, parent in (map(int, line.split()) for line in listed):
            if parent == server.process.pid:
                os.kill(child, signal.SIGKILL)
    with served(tmp_path / "w", log) as server, client(server, token) as calls:
        eventually(lambda: calls.get("/runs/1").json()["status"] == "done")
        assert len(calls.get("/forecasts").json()) == 36 * 16
        assert workspace.store.run(1).tries == 2
        assert calls.get(f"{server.url}/signin?token={token}").status_code == 303
        assert (
            'storecast_request_seconds_count{method="GET",route="/api/v1/forecasts",status="200"} 1.0'
            in calls.get(f"{server.url}/metrics").text
        )
        assert httpx2.get(f"{server.url}/healthz", trust_env=False).json() == {"status": "ok"}
        server.process.terminate()
        assert server.process.wait() == 0
    assert {json.loads(line)["event"] for line in log.read_text().splitlines()} == {"request"}
    assert token not in log.read_text()


def test_schemathesis_finds_no_server_error(tmp_path, database):
    workspace = sc.Workspace.init(tmp_path / "w", weeks(shops(), 140, 160), model="seasonal-naive", database=database)
    workspace.run()
    token, examples = workspace.token(role="admin"), os.environ.get("STORECAST_EXAMPLES", "15")
    with served(tmp_path / "w", tmp_path / "log") as server:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--seed", "0"]
        command += ["-H", f"Authorization: Bearer {token}", "--checks", "not_a_server_error", "-n", examples]
        done = subprocess.run([*command, "--phases", "coverage,fuzzing"], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert '"level": "error"' not in (tmp_path / "log").read_text()

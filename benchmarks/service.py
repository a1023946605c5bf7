import asyncio
import itertools
import json
import os
import random
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import polars as pl

import storecast as sc
from benchmarks.load import connection, during, reader, station
from benchmarks.track import HERE, STORECAST, table

STATIONS, RATE, SECONDS = 100, 550, 30
MARK = "123456.789"


@contextmanager
def running(*command, log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with log.open("a") as errors, subprocess.Popen([*command, str(port)], stdout=errors, stderr=errors) as process:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as probe:
                probe.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
                probe.recv(1)
                break
            time.sleep(0.1)
        try:
            yield process, port
        finally:
            process.terminate()


class Chain:
    """A workspace that lacks the last week, which the stations then send again and again with new figures."""

    def __init__(self, track, database):
        sales = pl.read_parquet(track.chain("chain-1049.parquet", "--stores", 1049))
        *_, third, second, last = sales["date"].unique().sort()
        self.folder = track.scratch / "served"
        workspace = sc.Workspace.init(self.folder, sales.filter(pl.col("date") <= third), database=database)
        for week in (None, second):
            if week:
                workspace.add(sales.filter(date=week))
            track.run(STORECAST, "workspace", "run", self.folder)
        rows = sales.filter(date=last).select("store", "department", pl.col("date").cast(str), "sales")
        self.weeks = {store: part.to_dicts() for (store,), part in rows.partition_by("store", as_dict=True).items()}
        self.tokens = {workspace.token(role="uploader", scope={"store": s}): s for s in list(self.weeks)[:STATIONS]}
        self.admin, self.cookie = workspace.token(role="admin"), f"storecast-{workspace.store.id}"
        self.labels, self.probed = sales.filter(date=second).to_dicts(), iter(list(self.weeks)[STATIONS:])

    def stations(self, port, rate, acknowledged):
        """The first row of each upload has its number in the decimals."""
        for place, (token, store) in enumerate(self.tokens.items()):
            first, *rest = self.weeks[store]
            before, after = json.dumps([first | {"sales": float(MARK)}, *rest]).split(MARK)

            before += f"{abs(int(first['sales']))}."

            def bodies(number, start=before, after=after):
                return f"{start}{number:06d}{after}".encode()

            every = STATIONS / rate if rate else 0
            yield station(port, token, bodies, every, every * place / STATIONS, acknowledged)

    def reads(self):
        while row := random.choice(self.labels):
            yield "a series' forecast", f"/api/v1/forecasts?store={row['store']}&department={row['department']}"

    def pages(self):
        kinds = {
            "overview": "/",
            "browse": "/browse?_by=store",
            "search": "/browse?_q={store}",
            "a series": "/series?store={store}&department={department}",
            "a store": "/series?store={store}",
            "a department": "/series?department={department}",
            "a country": "/series?country={country}",
            "staffing": "/staffing?store={store}&_h0=400",
            "data": "/data",
            "runs": "/runs",
        }
        for kind, path in itertools.cycle(kinds.items()):
            yield f"page: {kind}", path.format(**random.choice(self.labels))

    async def probe(self, port, seconds, wait):
        """A store that has sent nothing yet uploads its week, until its forecast starts a week later."""
        async with connection(port, self.admin) as call:
            for store in self.probed:
                start, (first, *_) = time.perf_counter(), (rows := self.weeks[store])
                await call("/api/v1/sales", json.dumps(rows).encode())
                path = f"/api/v1/forecasts?store={store}&department={first['department']}"
                while (found := json.loads(await call(path))) and found[0]["date"] == first["date"] and wait:
                    await asyncio.sleep(0.05)
                seconds.setdefault("an upload until its forecast", []).append(time.perf_counter() - start)
                await asyncio.sleep(0.3)

    async def full_run(self, port):
        async with connection(port, self.admin) as call:
            number = json.loads(await call("/api/v1/runs", b""))["id"]
            while (status := json.loads(await call(f"/api/v1/runs/{number}"))["status"]) in ("queued", "running"):
                await asyncio.sleep(0.5)
            assert status == "done"

    async def measure(self, port, ours, main=None):
        seconds, acknowledged = {}, []
        others = [
            *self.stations(port, RATE, acknowledged),
            reader(port, self.admin, self.cookie, self.reads(), 0.05, seconds),
            reader(port, self.admin, self.cookie, self.pages(), 0.15, seconds),
            *([] if main else [self.probe(port, seconds, ours)]),
        ]
        took = await during(main or asyncio.sleep(SECONDS), others)
        figures = {kind: f"{1e3 * np.quantile(each, 0.95):,.0f}" for kind, each in sorted(seconds.items())}
        return {"uploads a second": f"{len(acknowledged) / took:,.0f}"} | figures, took

    async def flat_out(self, port):
        took = await during(asyncio.sleep(SECONDS / 3), self.stations(port, 0, acknowledged := []))
        return f"{len(acknowledged) / took:,.0f}"

    async def killed(self, process, port):
        async def kill():
            await asyncio.sleep(3 + random.random())
            process.kill()

        await during(kill(), self.stations(port, RATE, acknowledged := []))
        return acknowledged

    async def lost(self, port, acknowledged):
        count = 0
        async with connection(port, self.admin) as call:
            for token, number in dict(acknowledged).items():
                first = self.weeks[self.tokens[token]][0]
                path = f"/api/v1/sales?store={first['store']}&department={first['department']}&since={first['date']}"
                count += round(json.loads(await call(path))[0]["sales"] % 1 * 1e6) not in (number, number + 1)
        return count


def race(track):
    """`storecast serve` on the chain of 51,000 series, beside a bare FastAPI application. Times are p95, in ms."""
    random.seed(0)
    chain, log = Chain(track, os.environ.get("DATABASE")), track.scratch / "served.log"
    ours = STORECAST, "serve", chain.folder, "--port"
    with running(sys.executable, HERE / "ours" / "bare.py", log=log) as (_, port):
        bare, bare_most = asyncio.run(chain.measure(port, False))[0], asyncio.run(chain.flat_out(port))
    with running(*ours, log=log) as (process, port):
        usual = asyncio.run(chain.measure(port, True))[0]
        busy, took = asyncio.run(chain.measure(port, True, chain.full_run(port)))
        most = asyncio.run(chain.flat_out(port))
        acknowledged = asyncio.run(chain.killed(process, port))
    with running(*ours, log=log) as (_, port):
        lost = asyncio.run(chain.lost(port, acknowledged))
    rows = [[kind, figure, busy.get(kind, ""), bare[kind]] for kind, figure in usual.items()]
    table(
        ["", "storecast", f"during a run of {took:.0f} s", "bare"],
        [*rows, ["uploads a second, flat out", most, "", bare_most]],
    )
    errors = sum('"level": "error"' in line for line in log.open())
    print(f"\nAfter kill -9, {lost} of {STATIONS} stations lacked an acknowledged upload. Errors logged: {errors}.")

"""A load generator that leaves the cores to the server: HTTP/1.1 on bare streams, with bodies made beforehand."""

import asyncio
import itertools
import re
import time
from contextlib import asynccontextmanager


@asynccontextmanager
async def connection(port, token, cookie=""):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nCookie: {cookie}={token}\r\n"

    async def call(path, body=None):
        sizes = "" if body is None else f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        writer.write(f"{'GET' if body is None else 'POST'} {path} {head}{sizes}\r\n".encode() + (body or b""))
        answer = await reader.readuntil(b"\r\n\r\n")
        content = await reader.readexactly(int(re.search(rb"content-length: (\d+)", answer)[1]))
        assert answer[9:10] == b"2", (path, answer, content[:300])
        return content

    try:
        yield call
    finally:
        writer.close()


async def station(port, token, bodies, every, lead, acknowledged):
    """Sends on a fixed timetable, and so catches up after a delay. With `every` at 0, as fast as it is answered."""
    async with connection(port, token) as call:
        start = time.perf_counter() + lead
        for number in itertools.count():
            await asyncio.sleep(max(start + number * every - time.perf_counter(), 0))
            await call("/api/v1/sales", bodies(number))
            acknowledged.append((token, number))


async def reader(port, token, cookie, paths, pause, seconds):
    async with connection(port, token, cookie) as call:
        for kind, path in paths:
            start = time.perf_counter()
            await call(path)
            seconds.setdefault(kind, []).append(time.perf_counter() - start)
            await asyncio.sleep(pause)


async def during(main, others):
    """Runs the others for as long as `main` takes, and gives those seconds."""
    start, tasks = time.perf_counter(), [asyncio.create_task(each) for each in (main, *others)]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    seconds = time.perf_counter() - start
    for task in pending:
        task.cancel()
    await asyncio.gather(*pending, return_exceptions=True)
    for task in done:
        task.result()
    return seconds

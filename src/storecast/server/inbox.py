"""Uploads that arrive together share one commit, and none is acknowledged before it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from storecast.workspace.store import Store
from storecast.workspace.uploads import Upload, insert

MOST_AT_ONCE = 500


class Inbox:
    def __init__(self, store: Store, stored: Callable[[int, bytes], None]) -> None:
        """`stored` hears of each new upload, in the order of their ids."""
        self.store, self.stored, self.thread = store, stored, ThreadPoolExecutor(1, "inbox")
        self.waiting: list[tuple[Upload, asyncio.Future[int | str]]] = []
        self.writer: asyncio.Task[None] | None = None

    async def put(self, upload: Upload) -> int | str:
        """Its id, or else the digest of the earlier upload with its key."""
        future: asyncio.Future[int | str] = asyncio.get_running_loop().create_future()
        self.waiting.append((upload, future))
        if not self.writer or self.writer.done():
            self.writer = asyncio.create_task(self._write())
        return await asyncio.shield(future)

    async def _write(self) -> None:
        while taken := self.waiting[:MOST_AT_ONCE]:
            del self.waiting[:MOST_AT_ONCE]
            try:
                results = await asyncio.wrap_future(self.thread.submit(insert, self.store, [each for each, _ in taken]))
            except Exception as error:
                for _, future in taken:
                    future.set_exception(error)
                continue
            for (upload, future), result in zip(taken, results, strict=True):
                if isinstance(result, int):
                    self.stored(result, upload.rows)
                future.set_result(result)

"""The one thread on which the console reads disks and computes."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
# For each second of work. The analysis shares the interpreter's lock with this thread.
REST_S = 1.0


class Worker:
    """It rests between jobs, so however many browsers ask, they get half a core at most."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1, "console-worker")
        self._rested_at = 0.0

    async def run(self, job: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._pool.submit(self._paced, job))

    async def stream(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        """Each chunk is a job, so a slow download holds up nobody else."""
        while (chunk := await self.run(lambda: next(chunks, None))) is not None:
            yield chunk

    def _paced(self, job: Callable[[], T]) -> T:
        time.sleep(max(0.0, self._rested_at - time.monotonic()))
        started_s = time.thread_time()
        try:
            return job()
        finally:
            self._rested_at = time.monotonic() + REST_S * (time.thread_time() - started_s)

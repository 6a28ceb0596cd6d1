"""Requests that wait for a job are woken by its result."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from kenpin.store.job_views import Job
from kenpin.store.signals import Bus
from kenpin.web.draining import draining

# An announcement can be lost, so a request looks for itself this often.
_LOOK_SECONDS = 2.0


class Waiters:
    def __init__(self) -> None:
        self._events: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._recent: deque[str] = deque(maxlen=64)

    async def listen(self, bus: Bus) -> None:
        async for job_id in bus.announcements():
            self._recent.append(job_id)
            for event in self._events.get(job_id, ()):
                event.set()

    async def wait(
        self,
        job_id: str,
        read: Callable[[], Awaitable[Job]],
        is_enough: Callable[[Job], bool],
        seconds: float,
        *,
        is_new: bool = False,
    ) -> Job:
        """The job once it is enough, or as it stands after `seconds`. A new job is not read before it has news."""
        clock = asyncio.get_running_loop().time
        deadline, news = clock() + seconds, asyncio.Event()
        if not is_new or job_id in self._recent:
            news.set()
        self._events[job_id].add(news)
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(deadline - clock(), _LOOK_SECONDS)):
                        await news.wait()
                news.clear()
                job = await read()
                if is_enough(job) or clock() >= deadline or draining.is_set():
                    return job
        finally:
            self._events[job_id].remove(news)
            if not self._events[job_id]:
                del self._events[job_id]

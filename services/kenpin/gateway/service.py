"""The gateway as a part of an HTTP app."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from threading import Event, Thread

from fastapi import FastAPI

from kenpin.gateway.cleaning import clean_until
from kenpin.gateway.waiting import Waiters
from kenpin.web.app import Service


@asynccontextmanager
async def _in_background(app: FastAPI) -> AsyncIterator[None]:
    app.state.waiters = waiters = Waiters()
    listener = asyncio.create_task(waiters.listen(app.state.backend.db.bus))
    stop = Event()
    cleaner = Thread(target=clean_until, args=(stop, app.state.backend), name="cleaning", daemon=True)
    cleaner.start()
    try:
        yield
    finally:
        listener.cancel()
        stop.set()
        await asyncio.to_thread(cleaner.join)


SERVICE = Service("kenpin.gateway", _in_background)

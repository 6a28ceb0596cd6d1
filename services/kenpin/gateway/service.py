"""The gateway as a part of an HTTP app."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from kenpin.gateway.waiting import Waiters
from kenpin.web.app import Service


@asynccontextmanager
async def _listening(app: FastAPI) -> AsyncIterator[None]:
    app.state.waiters = waiters = Waiters()
    listener = asyncio.create_task(waiters.listen(app.state.backend.db.bus))
    yield
    listener.cancel()


SERVICE = Service("kenpin.gateway", _listening)

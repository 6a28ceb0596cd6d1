"""The review service as a part of an HTTP app."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from threading import Event, Thread

import structlog
from fastapi import FastAPI

from kenpin.review import deadlines
from kenpin.store.database import Database
from kenpin.web.app import Service

_IDLE_SECONDS = 2
_BUSY_SECONDS = 0.1  # lets other writers in between the batches of a large backlog

log = structlog.get_logger(__name__)


@asynccontextmanager
async def _sweeping(app: FastAPI) -> AsyncIterator[None]:
    stop = Event()
    sweeper = Thread(target=_sweep_until, args=(stop, app.state.backend.db), name="deadlines", daemon=True)
    sweeper.start()
    try:
        yield
    finally:
        stop.set()
        await asyncio.to_thread(sweeper.join)


def _sweep_until(stop: Event, db: Database) -> None:
    ended = 0
    while not stop.wait(_BUSY_SECONDS if ended else _IDLE_SECONDS):
        try:
            ended = deadlines.sweep(db)
        except Exception:  # The database may come back, and deadlines must then go on.
            ended = 0
            log.exception("deadline sweep failed")


SERVICE = Service("kenpin.review", _sweeping)

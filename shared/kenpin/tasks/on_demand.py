"""A worker of the embedded server that exists only while its queue has unfinished runs, for work that is rare."""

import multiprocessing
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from kenpin.store.backend import Backend
from kenpin.store.signals import Queue
from kenpin.store.tables.runs import runs
from kenpin.tasks.embedded import free_claims, stop, work
from kenpin.tasks.local_bus import LocalBus
from kenpin.tasks.worker import LOOK_SECONDS

_IDLE_SECONDS = 30


@contextmanager
def worker_on_demand(backend: Backend, bus: LocalBus, queue: Queue, handler: str) -> Iterator[None]:
    stopping, bell = threading.Event(), bus.bells[queue]
    unfinished = select(runs.c.id).where(runs.c.finished_at.is_(None), runs.c.queue == queue).limit(1)

    def is_needed() -> bool:
        try:
            with backend.db.read() as connection:
                return connection.scalar(unfinished) is not None
        except SQLAlchemyError:
            return True

    def serve_while_needed() -> None:
        arguments = (queue, handler, backend.settings, bus)
        process = multiprocessing.get_context("spawn").Process(target=work, args=arguments, name=queue)
        process.start()
        quiet = 0
        # It stays for one more sweep after its last run, to tidy up.
        while quiet < 3 and not stopping.wait(LOOK_SECONDS) and process.is_alive():
            quiet = 0 if is_needed() else quiet + 1
        stop([process], bus)
        free_claims(backend, process.pid)

    def watch() -> None:
        while not stopping.is_set():
            bell.take()
            if is_needed():
                serve_while_needed()
            elif not stopping.is_set():
                wait([bell.receiving], _IDLE_SECONDS)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        bus.ring(queue)
        watcher.join()

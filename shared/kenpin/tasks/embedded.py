"""Workers as child processes of the server, restarted when they die."""

import multiprocessing
import pkgutil
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

import structlog
from sqlalchemy.exc import SQLAlchemyError

from kenpin.logs import configure_logging
from kenpin.settings import Settings
from kenpin.store import leases
from kenpin.store.backend import Backend
from kenpin.store.signals import Queue
from kenpin.tasks.local_bus import LocalBus
from kenpin.tasks.worker import LOOK_SECONDS, Worker

_DRAIN_SECONDS = 10

log = structlog.get_logger(__name__)


@contextmanager
def local_workers(backend: Backend, bus: LocalBus, handlers: Sequence[tuple[Queue, str]]) -> Iterator[None]:
    """Keep one process alive per entry. A handler is named as `module:Class`, so that only its process imports it."""
    stopping = threading.Event()

    def start(queue: Queue, handler: str) -> BaseProcess:
        arguments = (queue, handler, backend.settings, bus)
        process = multiprocessing.get_context("spawn").Process(target=work, args=arguments, name=queue)
        process.start()
        return process

    def replace_the_dead() -> None:
        while not stopping.wait(0.5):
            for slot, process in enumerate(processes):
                if not process.is_alive():
                    log.warning("worker died; restarting it", queue=process.name, exit_code=process.exitcode)
                    free_claims(backend, process.pid)
                    processes[slot] = start(*handlers[slot])

    free_claims(backend)
    processes = [start(*entry) for entry in handlers]
    supervisor = threading.Thread(target=replace_the_dead)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()
        stop(processes, bus)


def free_claims(backend: Backend, pid: int | None = None) -> None:
    with suppress(SQLAlchemyError), backend.db.write() as connection:  # Otherwise the leases expire.
        leases.end_on_this_host(connection, pid)


def stop(processes: Sequence[BaseProcess], bus: LocalBus) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        bus.ring(Queue(process.name))
    deadline = time.monotonic() + _DRAIN_SECONDS
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()


def work(queue: Queue, handler: str, settings: Settings, bus: LocalBus) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the server decides.
    configure_logging()
    worker = Worker(queue, Backend.open(settings, bus), pkgutil.resolve_name(handler))
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    server, bell = multiprocessing.parent_process(), bus.bells[queue]
    assert server is not None
    while not stopping.is_set() and server.is_alive():
        bell.take()
        if not worker.step() and not stopping.is_set():
            wait([bell.receiving, server.sentinel], LOOK_SECONDS)
    worker.close()

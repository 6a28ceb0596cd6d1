"""A worker on Celery."""

import os
import pkgutil
import threading
import time
from functools import cache
from typing import Any

import structlog
from celery import signals
from celery.worker import consumer, state
from kombu.transport.redis import Channel

from kenpin.logs import configure_logging
from kenpin.settings import Settings
from kenpin.store.backend import Backend
from kenpin.store.signals import Queue
from kenpin.tasks.redis_bus import TASK, RedisBus, celery_app
from kenpin.tasks.worker import LOOK_SECONDS, Worker

# A task ends after this long even under load, so that Celery can shut down between tasks.
_TASK_SECONDS = 3

log = structlog.get_logger(__name__)


class _EagerConsumer(consumer.Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own pauses grow to 30 seconds, for which answers would stay slow after Redis is back."""
        self.first_connection_attempt = False
        return conn.ensure_connection(
            lambda error, _: log.warning("waiting for Redis", error=str(error)),
            interval_start=LOOK_SECONDS,
            interval_step=0,
            callback=state.maybe_shutdown,
        )


class _Turns:
    """A process works when a message wakes it, and also looks for itself, so it never depends on Redis for work."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._busy, self._closing = worker, threading.Lock(), threading.Event()
        threading.Thread(target=self._keep_looking, daemon=True).start()

    def take(self) -> bool:
        """Work for a while, and tell whether there is more."""
        if not self._busy.acquire(timeout=_TASK_SECONDS):
            return False  # The other thread is at it.
        try:
            deadline = time.monotonic() + _TASK_SECONDS
            while not self._closing.is_set() and self._worker.step():
                if time.monotonic() > deadline:
                    return True
            return False
        finally:
            self._busy.release()

    def close(self) -> None:
        self._closing.set()
        with self._busy:
            self._worker.close()

    def _keep_looking(self) -> None:
        while not self._closing.is_set():
            if self._busy.locked() or not self.take():
                self._closing.wait(LOOK_SECONDS)


def run_worker(queue: Queue, handler: str, settings: Settings, url: str, processes: int) -> None:
    app = celery_app(url)
    app.conf.worker_consumer = f"{__name__}:{_EagerConsumer.__name__}"
    Channel.do_restore = False  # A lost message needs no saving, and with Redis down it would be dumped to a file.
    make_handler = pkgutil.resolve_name(handler)

    # Both are first called after the fork, so that no engine or connection is shared.
    @cache
    def bus() -> RedisBus:
        return RedisBus(url)

    @cache
    def turns() -> _Turns:
        return _Turns(Worker(queue, Backend.open(settings, bus()), make_handler))

    def start_process(**_: object) -> None:
        try:
            turns()
        except Exception:  # Celery would keep the process, which then would not look for work.
            log.exception("worker cannot start", queue=queue)
            time.sleep(LOOK_SECONDS)
            os._exit(1)

    @app.task(name=TASK)
    def work() -> None:
        if turns().take():
            bus().ring(queue)

    signals.setup_logging.connect(lambda **_: configure_logging(), weak=False)
    signals.worker_process_init.connect(start_process, weak=False)
    signals.worker_process_shutdown.connect(lambda **_: turns().close(), weak=False)
    options = f"--pool prefork --concurrency {processes} --queues {queue} --hostname {queue}@%h"
    app.worker_main(f"--quiet worker {options} --without-gossip --without-mingle --without-heartbeat".split())

"""A worker on Celery."""

import os
import pkgutil
import time
from functools import cache
from typing import Any

import structlog
from celery import bootsteps, signals
from celery.worker import consumer, state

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
        """Celery's own pauses grow to 30 seconds, for which work would stand still after Redis is back."""
        self.first_connection_attempt = False
        return conn.ensure_connection(
            lambda error, _: log.warning("waiting for Redis", error=str(error)),
            interval_start=LOOK_SECONDS,
            interval_step=0,
            callback=state.maybe_shutdown,
        )


def run_worker(queue: Queue, handler: str, settings: Settings, url: str, processes: int) -> None:
    app = celery_app(url)
    app.conf.worker_consumer = f"{__name__}:{_EagerConsumer.__name__}"
    make_handler = pkgutil.resolve_name(handler)

    @cache
    def bus(pid: int) -> RedisBus:
        return RedisBus(url)

    def ring() -> None:
        bus(os.getpid()).ring(queue)

    @cache
    def worker() -> Worker:
        """First called after the fork, so that no engine or connection is shared."""
        return Worker(queue, Backend.open(settings, bus(os.getpid())), make_handler)

    @app.task(name=TASK)
    def work() -> None:
        deadline = time.monotonic() + _TASK_SECONDS
        while worker().step():
            if time.monotonic() > deadline:
                ring()
                return

    class Reminder(bootsteps.StartStopStep):
        """Rings at intervals, which makes up for any message that Redis lost."""

        def start(self, parent: Any) -> None:
            self.timer = parent.timer.call_repeatedly(LOOK_SECONDS, ring)

        def stop(self, parent: Any) -> None:
            if timer := getattr(self, "timer", None):
                timer.cancel()

    app.steps["consumer"].add(Reminder)
    signals.setup_logging.connect(lambda **_: configure_logging(), weak=False)
    signals.worker_process_init.connect(lambda **_: worker(), weak=False)
    signals.worker_process_shutdown.connect(lambda **_: worker().close(), weak=False)
    options = f"--pool prefork --concurrency {processes} --queues {queue} --hostname {queue}@%h"
    app.worker_main(f"--quiet worker {options} --without-gossip --without-mingle --without-heartbeat".split())

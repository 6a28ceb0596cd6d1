"""The loop body that both ways of running share."""

import math
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import structlog
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from kenpin.errors import StorageError
from kenpin.store import leases
from kenpin.store.backend import Backend
from kenpin.store.ids import new_id
from kenpin.store.signals import Queue

# How often an idle worker looks for work that no signal told it of.
LOOK_SECONDS = 2.0

log = structlog.get_logger(__name__)


class Handler(Protocol):
    """One service's work. Claims carry the worker's lease, and doing a piece twice must be harmless."""

    time_limit: int  # seconds that one step may take before its process is killed

    def step(self, lease_id: str) -> bool:
        """Claim one piece of work and do it. False if there was none."""

    def sweep(self) -> None:
        """Periodic upkeep, such as freeing what lost workers had claimed."""


HandlerFactory = Callable[[Backend], Handler]


class Worker:
    """Runs one handler, a step at a time, and renews its lease in a thread. Create it in the main thread."""

    def __init__(self, queue: Queue, backend: Backend, make_handler: HandlerFactory) -> None:
        self._queue = queue
        self._backend = backend
        self._handler = make_handler(backend)
        self._lease_id = new_id()
        self._next_sweep = 0.0
        self._renewed_at = -math.inf
        self._closed = threading.Event()
        self._renew()
        self._heartbeat = threading.Thread(target=self._keep_renewing, daemon=True)
        self._heartbeat.start()
        signal.signal(signal.SIGALRM, signal.SIG_DFL)

    def step(self) -> bool:
        """Do one piece of work. False if there was none, or if it is wiser to pause."""
        # The alarm's default action ends the process, even where it hangs in native code.
        signal.alarm(self._handler.time_limit)
        try:
            # What is claimed on a lapsed lease would be taken away at once, and lose an attempt.
            if time.monotonic() - self._renewed_at > self._backend.settings.lease_seconds / 2 and not self._renew():
                return False
            if time.monotonic() >= self._next_sweep:
                self._next_sweep = time.monotonic() + LOOK_SECONDS / 2
                self._handler.sweep()
            return self._handler.step(self._lease_id)
        except Exception as error:
            is_outage = isinstance(error, OperationalError | StorageError)  # whose traceback would tell nothing
            log.error("step failed", queue=self._queue, error=str(error), exc_info=not is_outage)
            time.sleep(1)
            self._replace_lease()
            return False
        finally:
            signal.alarm(0)
            structlog.contextvars.clear_contextvars()

    def close(self) -> None:
        self._closed.set()
        self._heartbeat.join()
        self._end(self._lease_id)

    def _replace_lease(self) -> None:
        """Free whatever the failed step had claimed."""
        old, self._lease_id, self._renewed_at = self._lease_id, new_id(), -math.inf
        self._renew()
        self._end(old)

    def _keep_renewing(self) -> None:
        while not self._closed.wait(self._backend.settings.lease_seconds / 5):
            file = self._backend.settings.heartbeat_file
            if self._renew() and file:
                with suppress(OSError):
                    file.touch()

    def _renew(self) -> bool:
        started = time.monotonic()
        try:
            with self._backend.db.write(durable=False) as connection:
                leases.renew(connection, self._lease_id, self._queue, self._backend.settings.lease_seconds)
        except SQLAlchemyError as error:
            log.warning("lease not renewed", queue=self._queue, error=str(error))
            return False
        self._renewed_at = started
        return True

    def _end(self, lease_id: str) -> None:
        try:
            with self._backend.db.write(durable=False) as connection:
                leases.end(connection, lease_id)
        except SQLAlchemyError as error:
            log.warning("lease left to expire", queue=self._queue, error=str(error))

"""The handler of a queue of runs."""

import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

import structlog
from sqlalchemy.exc import SQLAlchemyError

from kenpin.store import run_queue
from kenpin.store.backend import Backend
from kenpin.store.runs import Run
from kenpin.store.signals import Queue
from kenpin.tasks import run_process
from kenpin.tasks.runs import Outcome

_WATCH_SECONDS = 1.0

log = structlog.get_logger(__name__)


class RunHandler:
    """Does one run at a time, each in a process of its own, watched by a thread.

    So a step never takes long, `sweep` goes on during a run, and an idle worker holds none of a run's memory.
    A service subclasses it, and names its queue and the package that has its `kinds`.
    """

    queue: Queue
    package: str
    time_limit = 300

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._watcher: threading.Thread | None = None

    def step(self, lease_id: str) -> bool:
        if self._watcher is None or not self._watcher.is_alive():
            run = self._claim(lease_id)
            if run is None:
                return False
            self._watcher = threading.Thread(target=self._attempt, args=(run, lease_id), daemon=True)
            self._watcher.start()
        self._watcher.join(_WATCH_SECONDS)
        return True

    def sweep(self) -> None:
        with self.backend.db.read() as connection:
            abandoned = run_queue.abandoned(connection, self.queue)
        for run_id, lease_id in abandoned:
            with self.backend.db.write() as connection:
                run_queue.interrupt(connection, run_id, lease_id)

    def _claim(self, lease_id: str) -> Run | None:
        with self.backend.db.read() as connection:
            if not run_queue.is_waiting(connection, self.queue):
                return None
        with self.backend.db.write() as connection:
            return run_queue.claim(connection, self.queue, lease_id)

    def _attempt(self, run: Run, lease_id: str) -> None:
        log.info("run started", run_id=run.id, kind=run.kind, attempt=run.attempts)
        try:
            with run_process.started(self.package, self.backend.settings, run) as channel:
                outcome = self._watch(channel, run, lease_id)
        except Exception as error:
            log.warning("run's process lost", run_id=run.id, error=repr(error))
            outcome = Outcome()
        while not self._record(outcome, run, lease_id):
            time.sleep(_WATCH_SECONDS)

    def _watch(self, channel: Connection, run: Run, lease_id: str) -> Outcome:
        """Progress is written from here, because a process of low priority must not hold up SQLite's other writers."""
        while True:
            news = channel.recv() if channel.poll(_WATCH_SECONDS) else None
            if isinstance(news, Outcome):
                return news
            with suppress(SQLAlchemyError):  # A run can outlast a restart of the database.
                if news is not None:
                    with self.backend.db.write(durable=False) as connection:
                        run_queue.show(connection, run.id, lease_id, news)
                with self.backend.db.read() as connection:
                    if not run_queue.is_wanted(connection, run.id, lease_id):
                        return Outcome()

    def _record(self, outcome: Outcome, run: Run, lease_id: str) -> bool:
        try:
            with self.backend.db.write() as connection:
                outcome.record(connection, run.id, lease_id)
        except SQLAlchemyError as error:
            log.warning("run's outcome not stored yet", run_id=run.id, error=str(error))
            return False
        return True

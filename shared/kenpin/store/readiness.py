"""Whether each thing that a job needs works now. A frozen one is told in time, and holds up nothing else."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

from kenpin.store import leases
from kenpin.store.backend import Backend
from kenpin.store.signals import Queue

_PATIENCE_SECONDS = 3
SILENT = f"No answer in {_PATIENCE_SECONDS} seconds."

_running: dict[tuple[int, str], Future[Any]] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class Readiness:
    faults: dict[str, str | None]  # by dependency; None where it works. The words are for administrators.
    workers: dict[str, int]

    @property
    def is_ready(self) -> bool:
        return not any(self.faults.values())


def look(backend: Backend) -> Readiness:
    def count_workers() -> dict[str, int]:
        with backend.db.read() as connection:
            return leases.living_workers(connection)

    def ping() -> None:
        if backend.db.bus is None or not backend.db.bus.is_up():
            raise ConnectionError("Redis does not answer.")

    checks = {"database": count_workers, "storage": backend.files.check, "queue": ping}
    answers = {name: _shared((id(backend), name), check) for name, check in checks.items()}
    deadline = time.monotonic() + _PATIENCE_SECONDS
    faults = {name: _fault(answer, deadline) for name, answer in answers.items()}
    workers = {} if faults["database"] else answers["database"].result()
    faults["inference"] = None if Queue.INFERENCE in workers else "No inference worker is known to be alive."
    return Readiness(faults, workers)


def _shared(key: tuple[int, str], check: Callable[[], object]) -> Future[Any]:
    """Join the check that is under way, so that one which hangs costs one thread however often it is asked for."""

    def run() -> None:
        try:
            outcome = check()
        except Exception as error:
            _running.pop(key).set_exception(error)
        else:
            _running.pop(key).set_result(outcome)

    with _lock:
        if (answer := _running.get(key)) is None:
            answer = _running[key] = Future()
            threading.Thread(target=run, daemon=True).start()
        return answer


def _fault(answer: Future[Any], deadline: float) -> str | None:
    if not wait([answer], max(deadline - time.monotonic(), 0)).done:
        return SILENT
    error = answer.exception()
    return None if error is None else str(getattr(error, "orig", error)).strip() or repr(error)

"""What a kind of run is written against.

A kind is a module `kinds/KIND.py` in its service's package:

    def run(work: Work) -> BaseModel | Mapping[str, Any]:
        for photo in work.track("Reading the photos", photos): ...
        work.save("report.html", page)
        return {"photos": len(photos)}

It runs in a process of its own, which is killed on cancellation, and it starts afresh after a crash: so it must
be safe to stop at any point, and to run twice. The message of a `KenpinError` becomes the run's error.
"""

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any, BinaryIO, TypeVar

import structlog
from pydantic_core import to_jsonable_python
from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from kenpin.errors import KenpinError
from kenpin.store import run_queue, runs
from kenpin.store.backend import Backend
from kenpin.store.runs import Progress, Run

Item = TypeVar("Item")

_SECONDS_BETWEEN_NEWS = 0.5

log = structlog.get_logger(__name__)


class Work:
    """One attempt at a run."""

    def __init__(self, backend: Backend, run: Run, tell: Callable[[Progress], None]) -> None:
        self.backend, self.run = backend, run
        self.files: list[str] = []
        self._tell = tell
        self._stage: str | None = None
        self._began = self._told = 0.0
        self._first = 0

    def progress(self, stage: str, done: int | None = None, total: int | None = None) -> None:
        """Say how far a stage is, as often as you like. Pages translate `stage`, so keep it a fixed text."""
        now = time.monotonic()
        if stage != self._stage:
            self._stage, self._began, self._first = stage, now, done or 0
        elif now - self._told < _SECONDS_BETWEEN_NEWS:
            return
        self._told, left = now, None
        if done is not None and total is not None and done > self._first:
            left = (now - self._began) / (done - self._first) * (total - done)
        self._tell(Progress(stage=stage, done=done, total=total, seconds_left=left))

    def track(self, stage: str, items: Collection[Item]) -> Iterator[Item]:
        for done, item in enumerate(items):
            self.progress(stage, done, len(items))
            yield item

    def save(self, name: str, content: bytes | BinaryIO) -> None:
        """Keep a file with the run. It can be downloaded once the run is done."""
        self.backend.files.put(runs.file_key(self.run.id, name), content)
        if name not in self.files:
            self.files.append(name)


@dataclass(frozen=True)
class Outcome:
    """With neither a result nor an error, the attempt was interrupted."""

    result: dict[str, Any] | None = None
    files: tuple[str, ...] = ()
    error: str | None = None

    def record(self, connection: Connection, run_id: str, lease_id: str) -> None:
        if self.result is not None:
            run_queue.succeed(connection, run_id, lease_id, self.result, self.files)
        elif self.error is not None:
            run_queue.fail(connection, run_id, lease_id, self.error)
        else:
            run_queue.interrupt(connection, run_id, lease_id)


def perform(package: str, work: Work) -> Outcome:
    try:
        result = import_module(f"{package}.kinds.{work.run.kind}").run(work)
        return Outcome(to_jsonable_python(result, inf_nan_mode="null"), tuple(work.files))
    except KenpinError as error:
        return Outcome(error=str(error))
    except (OperationalError, MemoryError):
        log.exception("run interrupted", run_id=work.run.id)
        return Outcome()
    except Exception as error:
        log.exception("run failed", run_id=work.run.id)
        cause = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
        return Outcome(error=f"Kenpin met an error of its own{cause}. The worker's log has the details.")

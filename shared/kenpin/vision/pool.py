"""Detection on many files at once: one single-threaded worker process per core.

The workers are fresh interpreters, not forks: an engine's threads do not survive a fork, and the caller may have
started some. This module imports no engine, so that it can start them early.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue
from threading import Lock
from typing import TYPE_CHECKING, Any

from kenpin.errors import KenpinError
from kenpin.vision.build import Build
from kenpin.vision.cores import affordable_workers, usable_cores
from kenpin.vision.memory import HUGE_PAGES

if TYPE_CHECKING:
    from kenpin.shapes.detections import Detections

_TOO_FEW_FOR_A_POOL = 2
_FILES_AHEAD_PER_WORKER = 8  # lets the others go on while one has a slow file, and bounds what waits in memory


@dataclass(frozen=True, slots=True)
class Order:
    """What to do with every file."""

    model: Path
    floor: float | None
    labels: Sequence[str] | None
    draw: bool
    threads: int


@dataclass(frozen=True, slots=True, eq=False)
class Detected:
    path: Path
    width: int
    height: int
    detections: "Detections"  # those at or above the floor, by falling score
    cap_score: float | None  # set when a cap was reached: objects that score this or less may be missing
    drawing: bytes | None = None

    def capped(self, confidence: float) -> bool:
        """Whether a cap may have hidden a detection at or above `confidence`."""
        return self.cap_score is not None and self.cap_score >= confidence


@dataclass(frozen=True, slots=True)
class Failed:
    path: Path
    reason: str


Outcome = Detected | Failed


@dataclass(frozen=True, slots=True)
class Run:
    build: Build
    outcomes: Iterator[Outcome]

    def __iter__(self) -> Iterator[Outcome]:
        return self.outcomes


@contextmanager
def detect_files(
    paths: Sequence[Path],
    model: Path,
    floor: float | None = None,
    *,
    labels: Sequence[str] | None = None,
    draw: bool = False,
    workers: int | None = None,
) -> Iterator[Run]:
    """A run that yields each path's outcome, in order, as soon as it is there.

    `floor` is the lowest score kept, by default the model's `confidence`. With `draw`, each outcome holds a JPEG
    of what was kept. A model that cannot be used raises on entry; a file that cannot be used never raises.
    """
    cores = workers or usable_cores()
    order = Order(model, floor, labels, draw, threads=cores)
    if len(paths) <= _TOO_FEW_FOR_A_POOL:
        from kenpin.vision.pool_worker import FileDetector

        detector = FileDetector(order)
        yield Run(detector.build, map(detector.detect, paths))
        return

    size = min(workers or affordable_workers(model), len(paths))
    order = replace(order, threads=max(1, cores // size))
    crew = [_Worker(order) for _ in range(size)]
    idle: SimpleQueue[_Worker] = SimpleQueue()

    def detect(path: Path) -> Outcome:
        worker = idle.get()
        try:
            return worker.detect(path)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(size)
    try:
        for worker in crew:
            worker.start()
            idle.put(worker)
        build = crew[0].ready()
        yield Run(build, _in_order(lambda path: threads.submit(detect, path), paths, size * _FILES_AHEAD_PER_WORKER))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in crew:
            worker.dismiss()
        threads.shutdown()
        for worker in crew:
            worker.reap()


def _in_order(submit: Callable[[Path], Future[Outcome]], paths: Iterable[Path], ahead: int) -> Iterator[Outcome]:
    pending: deque[Future[Outcome]] = deque()
    for path in paths:
        pending.append(submit(path))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class _WorkerDiedError(KenpinError):
    pass


class _Worker:
    """A process that holds the model and one file at a time, so that its death concerns only that file."""

    def __init__(self, order: Order) -> None:
        self._order = order
        self._process: subprocess.Popen[bytes] | None = None
        self._build: Build | None = None
        self._dismissed = False
        self._starting = Lock()

    def start(self) -> None:
        with self._starting:
            if self._dismissed:
                raise _WorkerDiedError("The run was stopped.")
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "kenpin.vision.pool_worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=HUGE_PAGES | os.environ | {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"},
                process_group=0,  # Ctrl-C is for the parent alone
            )
        self._build = None
        self._send(self._order)

    def ready(self) -> Build:
        if self._process is None:
            self.start()
        if self._build is None:
            answer = self._receive()
            if isinstance(answer, KenpinError):
                self.reap()
                raise answer
            self._build = answer
        return self._build

    def detect(self, path: Path) -> Outcome:
        # The first death may be no fault of the file's: the system kills processes when memory runs short.
        with suppress(_WorkerDiedError):
            return self._attempt(path)
        try:
            return self._attempt(path)
        except _WorkerDiedError as error:
            return Failed(path, f"{error} It did so twice on this file.")

    def dismiss(self) -> None:
        with self._starting:
            self._dismissed = True
            if process := self._process:
                process.kill()

    def reap(self) -> None:
        if process := self._process:
            with suppress(BrokenPipeError), process:
                self._process = None
            process.wait()

    def _attempt(self, path: Path) -> Outcome:
        self.ready()
        self._send(path)
        outcome: Outcome = self._receive()
        return outcome

    def _send(self, message: Order | Path) -> None:
        assert self._process is not None
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # a death shows when the answer is read
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def _receive(self) -> Any:
        process = self._process
        assert process is not None
        assert process.stdout is not None
        try:
            return pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            self.reap()
            cause = f"signal {-process.returncode}" if process.returncode < 0 else f"status {process.returncode}"
            raise _WorkerDiedError(f"The worker process ended with {cause}.") from None

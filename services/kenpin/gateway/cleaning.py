"""The thread that empties the trash, applies retention and sweeps up orphaned photos."""

import time
from collections.abc import Iterator
from threading import Event

import structlog

from kenpin.store import orphans, retention, trash
from kenpin.store.backend import Backend
from kenpin.store.ids import now

_FIRST_SECONDS, _IDLE_SECONDS, _SWEEP_SECONDS = 5, 60, 3600
_LEAST_PAUSE = 0.11  # A writer that waits for SQLite looks again every 0.1 s.

log = structlog.get_logger(__name__)


def clean_until(stop: Event, backend: Backend) -> None:
    pause, sweep_at = _FIRST_SECONDS, 0.0
    while not stop.wait(pause):
        pause = _IDLE_SECONDS
        try:
            trash.empty(backend)
            if time.monotonic() >= sweep_at:
                _pace(stop, retention.sweep(backend, now()), "old jobs deleted")
                _pace(stop, orphans.sweep(backend, now()), "orphaned photos deleted")
                sweep_at = time.monotonic() + _SWEEP_SECONDS
        except Exception:  # The database or the storage may come back.
            log.exception("cleaning failed")


def _pace(stop: Event, steps: Iterator[int], what: str) -> None:
    """Rest after each step for twice as long as it took, so that live jobs come first."""
    total, began = 0, time.monotonic()
    for deleted in steps:
        total += deleted
        if stop.wait(max(2 * (time.monotonic() - began), _LEAST_PAUSE)):
            break
        began = time.monotonic()
    if total:
        log.info(what, count=total)

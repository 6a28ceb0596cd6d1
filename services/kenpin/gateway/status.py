"""The state of the whole installation, as a page and for Prometheus."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from kenpin.store import readiness, status
from kenpin.store.backend import Backend
from kenpin.store.signals import Queue
from kenpin.store.tables.core import Role
from kenpin.web.access import Access, Router, Store, pages
from kenpin.web.frame import render

if TYPE_CHECKING:
    from prometheus_client import Metric

status_pages = pages(all_projects=True)
scraping = Router(Access(frozenset({Role.ADMIN, Role.CLIENT}), all_projects=True), include_in_schema=False)


@status_pages.get("/status")
def status_page(request: Request, store: Store) -> HTMLResponse:
    found = readiness.look(store)
    with store.db.read() as connection:
        seconds = status.recent_answer_seconds(connection)
        return render(
            request,
            "status.html",
            readiness=found,
            backlogs=status.backlogs(connection),
            heartbeats=status.heartbeats(connection, store.settings.lease_seconds),
            median=_quantile(seconds, 0.5) if seconds else None,
            free_bytes=_free_bytes(store, found),
            settings=store.settings,
            version=version("kenpin"),
        )


@scraping.get("/metrics")
def prometheus_metrics(store: Store) -> Response:
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

    return Response(generate_latest(_Collector(store)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Collector:
    """All are gauges read from the database, so no process keeps a count that a restart would lose."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator["Metric"]:
        found = readiness.look(self._backend)
        states = {(name,): fault is None for name, fault in found.faults.items()}
        yield _gauge("up", "Whether something that a job needs works.", ["dependency"], states)
        yield _gauge("info", "The version.", ["version"], {(version("kenpin"),): 1})
        if (free := _free_bytes(self._backend, found)) is not None:
            yield _gauge("disk_free_bytes", "On the disk of the data folder.", [], {(): free})
        floor = self._backend.settings.min_free_bytes
        yield _gauge("disk_floor_bytes", "New jobs are refused with less free.", [], {(): floor})
        if found.faults["database"]:
            return
        workers = {(queue.value,): found.workers.get(queue, 0) for queue in Queue}
        yield _gauge("workers", "Worker processes with a live heartbeat.", ["queue"], workers)
        with self._backend.db.read() as connection:
            backlogs, events = status.backlogs(connection), status.recent_events(connection)
            seconds = status.recent_answer_seconds(connection)
        waiting = {(name,): backlog.waiting for name, backlog in backlogs.items()}
        yield _gauge("queue_waiting", "Pieces of work that wait.", ["queue"], waiting)
        ages = {(name,): each.oldest.total_seconds() if each.oldest else 0 for name, each in backlogs.items()}
        yield _gauge("queue_oldest_seconds", "The age of the oldest that waits, or 0.", ["queue"], ages)
        yield _gauge("recent_events", "Events of the last five minutes.", ["project", "type"], events)
        times = {(str(share),): _quantile(seconds, share) for share in (0.5, 0.95, 0.99) if seconds}
        yield _gauge("recent_answer_seconds", "From acceptance to the model's answer.", ["quantile"], times)


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> "Metric":
    from prometheus_client.core import GaugeMetricFamily

    gauge = GaugeMetricFamily(f"kenpin_{name}", meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge


def _quantile(rising: list[float], share: float) -> float:
    return rising[math.ceil(share * len(rising)) - 1]


def _free_bytes(backend: Backend, found: readiness.Readiness) -> int | None:
    """A disk that does not answer is not asked again."""
    with suppress(OSError):
        return None if found.faults["storage"] == readiness.SILENT else backend.files.free_bytes()
    return None

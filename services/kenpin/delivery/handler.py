"""Keep deliveries in flight, so that no receiver waits for another."""

import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cached_property
from typing import TYPE_CHECKING

import structlog
from sqlalchemy import select

from kenpin.delivery import outbox
from kenpin.delivery.outbox import Claim, Outcome, Receiver
from kenpin.store import tallies
from kenpin.store.backend import Backend
from kenpin.store.ids import now
from kenpin.store.tables.events import Kind, events

if TYPE_CHECKING:
    from kenpin.delivery.courier import Courier

PER_RECEIVER = 8
_SHARED = 256  # split among the receivers with work, though each always gets one
_LOOK_SECONDS = 0.1  # between looks for new events while requests are in flight
_UPKEEP_SECONDS = 60
_MERGED_AT_ONCE = 10

log = structlog.get_logger(__name__)


class Delivery:
    time_limit = 60

    def __init__(self, backend: Backend) -> None:
        self._db, self._networks = backend.db, backend.settings.webhook_networks
        self._in_flight: dict[Future[Outcome], tuple[Claim, Kind, str | None]] = {}
        self._next_upkeep = 0.0

    @cached_property
    def _courier(self) -> "Courier":
        from kenpin.delivery.courier import Courier  # A server without webhooks never loads it.

        return Courier(self._networks)

    def step(self, lease_id: str) -> bool:
        self._dispatch(lease_id)
        if not self._in_flight:
            return False
        if answered := wait(self._in_flight, _LOOK_SECONDS, FIRST_COMPLETED).done:
            # If a power cut undoes this, the events are only sent once more.
            with self._db.write(durable=False) as connection:
                for request in answered:
                    claim, kind, job_id = self._in_flight.pop(request)
                    outbox.record(connection, claim, request.result(), kind)
                    _log(claim, job_id, request.result())
        return True

    def sweep(self) -> None:
        with self._db.read() as connection:
            abandoned = outbox.abandoned(connection)
        for claim in abandoned:
            with self._db.write(durable=False) as connection:
                outbox.record(connection, claim, Outcome("The delivery worker stopped before it had the answer."))
        if time.monotonic() >= self._next_upkeep and not self._tidy_up():
            self._next_upkeep = time.monotonic() + _UPKEEP_SECONDS

    def _dispatch(self, lease_id: str) -> None:
        with self._db.read() as connection:
            receivers = outbox.receivers_with_work(connection)
        busy = Counter(claim.webhook_id for claim, *_ in self._in_flight.values())
        for receiver in receivers:
            share = min(PER_RECEIVER, max(1, _SHARED // len(receivers)))
            if busy[receiver.id] < share:
                self._send_some(receiver, share - busy[receiver.id], lease_id)

    def _send_some(self, receiver: Receiver, most: int, lease_id: str) -> None:
        from kenpin.store.event_views import views

        with self._db.write(durable=False) as connection:
            claims = {claim.event_id: claim for claim in outbox.claim(connection, receiver.id, most, lease_id)}
        with self._db.read() as connection:
            rows = connection.execute(select(events).where(events.c.id.in_(claims)).order_by(events.c.id)).all()
            job_ids = {row.id: row.job_id for row in rows}
            for event in views(connection, rows):
                request = self._courier.send(receiver, event.id, event.model_dump_json().encode())
                self._in_flight[request] = claims[event.id], event.type, job_ids[event.id]

    def _tidy_up(self) -> bool:
        """Shorten the log and the running totals a little, and tell whether there is more to do."""
        with self._db.read() as connection:
            quarters = tallies.unmerged(connection, now(), _MERGED_AT_ONCE)
        for project, quarter in quarters:
            with self._db.write(durable=False) as connection:
                tallies.merge(connection, project, quarter)
        with self._db.write(durable=False) as connection:
            return outbox.prune_log(connection) or len(quarters) == _MERGED_AT_ONCE


def _log(claim: Claim, job_id: str | None, outcome: Outcome) -> None:
    """Without the URL, which may hold a secret."""
    ids = {"event_id": claim.event_id, "job_id": job_id, "webhook_id": claim.webhook_id}
    if outcome.error is None:
        log.info("event delivered", **ids)
    else:
        log.warning("event not delivered", **ids, attempt=claim.tries, error=outcome.error)

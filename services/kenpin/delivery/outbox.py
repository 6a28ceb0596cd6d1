"""Claiming the deliveries that are due, and recording how each went."""

from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import Connection, bindparam, delete, exists, insert, select, tuple_, update

from kenpin.delivery import schedule
from kenpin.store import leases
from kenpin.store.ids import first_id_at, new_id, now
from kenpin.store.tables.base import constant
from kenpin.store.tables.events import DeliveryState, Kind, deliveries, delivery_attempts, webhooks

_LOG_KEPT = timedelta(days=30)
_PRUNED_AT_ONCE = 1_000


@dataclass(frozen=True, slots=True)
class Receiver:
    id: str
    url: str
    secrets: list[str] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Claim:
    webhook_id: str
    event_id: str
    tries: int
    lease_id: str


@dataclass(frozen=True, slots=True)
class Outcome:
    error: str | None
    milliseconds: int = 0
    status_code: int | None = None
    response: str | None = None
    retry_after: int = 0


_due = (
    (deliveries.c.state == constant(DeliveryState.PENDING))
    & deliveries.c.lease_id.is_(None)
    & (deliveries.c.due_at <= bindparam("moment"))
)
_of_webhook = deliveries.c.webhook_id == bindparam("webhook")
_RECEIVERS = select(webhooks).where(~webhooks.c.paused, exists().where(deliveries.c.webhook_id == webhooks.c.id, _due))
_NEXT = (
    select(deliveries.c.event_id)
    .where(_of_webhook, _due)
    .order_by(deliveries.c.due_at)
    .limit(bindparam("most"))
    .with_for_update(key_share=True, skip_locked=True)
)
_CLAIM = (
    update(deliveries)
    .where(_of_webhook, deliveries.c.event_id.in_(bindparam("events", expanding=True)))
    .values(lease_id=bindparam("lease"), tries=deliveries.c.tries + 1)
    .returning(*deliveries.c[Claim.__slots__])
)
_RELEASE = update(deliveries).where(
    _of_webhook, deliveries.c.event_id == bindparam("event"), deliveries.c.lease_id == bindparam("lease")
)
_LOG = insert(delivery_attempts)


def receivers_with_work(connection: Connection) -> list[Receiver]:
    moment = now()
    return [
        Receiver(
            row.id, row.url, [row.secret, *([row.old_secret] if (row.old_secret_until or moment) > moment else [])]
        )
        for row in connection.execute(_RECEIVERS, {"moment": moment})
    ]


def claim(connection: Connection, webhook_id: str, most: int, lease_id: str) -> list[Claim]:
    due = connection.scalars(_NEXT, {"webhook": webhook_id, "moment": now(), "most": most}).all()
    return [
        Claim(*row) for row in connection.execute(_CLAIM, {"webhook": webhook_id, "events": due, "lease": lease_id})
    ]


def record(connection: Connection, held: Claim, outcome: Outcome, kind: Kind | None = None) -> None:
    """Log an attempt and decide on the next, unless the claim has passed to another worker. A test is not retried."""
    if outcome.error is None:
        state = DeliveryState.DELIVERED
    else:
        state = (
            DeliveryState.FAILED if held.tries >= schedule.MOST_TRIES or kind == Kind.TEST else DeliveryState.PENDING
        )
    after = {"state": state, "lease_id": None, "due_at": now() + schedule.pause_after(held.tries, outcome.retry_after)}
    which = {"webhook": held.webhook_id, "event": held.event_id, "lease": held.lease_id}
    if connection.execute(_RELEASE, which | after).rowcount:
        facts = {name: getattr(outcome, name) for name in ("error", "milliseconds", "status_code", "response")}
        connection.execute(_LOG, {"id": new_id(), "webhook_id": held.webhook_id, "event_id": held.event_id} | facts)


def abandoned(connection: Connection) -> list[Claim]:
    claimed = select(*deliveries.c[Claim.__slots__]).where(deliveries.c.lease_id.is_not(None))
    return [Claim(*row) for row in connection.execute(claimed.where(leases.is_lost(deliveries.c.lease_id)))]


def prune_log(connection: Connection) -> bool:
    """Forget some old deliveries, and tell whether there are more. Their events stay in the feed."""
    key = deliveries.c["webhook_id", "event_id"]
    old = select(*key).where(
        deliveries.c.event_id < first_id_at(now() - _LOG_KEPT), deliveries.c.state != DeliveryState.PENDING
    )
    pruned = connection.execute(delete(deliveries).where(tuple_(*key).in_(old.limit(_PRUNED_AT_ONCE))))
    return pruned.rowcount == _PRUNED_AT_ONCE

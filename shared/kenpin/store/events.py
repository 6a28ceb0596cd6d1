"""Writing to the outbox, in the transaction that does what the event tells of."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, Text, bindparam, cast, insert, literal, select

from kenpin.store.database import ring
from kenpin.store.ids import new_id, now
from kenpin.store.signals import Queue
from kenpin.store.tables.base import Time, constant
from kenpin.store.tables.events import DeliveryState, deliveries, events, webhooks
from kenpin.store.tables.events import Kind as Kind

_INSERT = insert(events)
_wanted = webhooks.c.types.is_(None) | cast(webhooks.c.types, Text).contains(bindparam("kind"))
_queued = (bindparam("event", type_=Text), constant(DeliveryState.PENDING), literal(0), bindparam("due", type_=Time))
_FAN_OUT = (
    insert(deliveries)
    .from_select(
        ["webhook_id", "event_id", "state", "tries", "due_at"],
        # The lock keeps a webhook that is being deleted from failing the caller's transaction.
        select(webhooks.c.id, *_queued)
        .where(webhooks.c.project == bindparam("project"), _wanted)
        .with_for_update(read=True, key_share=True),
    )
    .execution_options(preserve_rowcount=True)
)


def emit(
    connection: Connection,
    project: str,
    kind: Kind,
    data: BaseModel | Mapping[str, Any],
    *,
    job_id: str | None = None,
    revision: int | None = None,
) -> str:
    """Add an event to the project's feed, queue it for the webhooks that want it, and return its id.

    Callers get `data` as it is. The event of a job also shows the job as of `revision`.
    """
    event_id = new_id()
    row = {"id": event_id, "project": project, "kind": kind, "job_id": job_id, "revision": revision}
    connection.execute(_INSERT, row | {"data": to_jsonable_python(data, inf_nan_mode="null")})
    if connection.execute(_FAN_OUT, {"event": event_id, "project": project, "kind": kind, "due": now()}).rowcount:
        ring(connection, Queue.DELIVERY)
    return event_id

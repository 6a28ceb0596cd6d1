"""Webhooks, and the log of what was sent to each."""

import base64
import secrets
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, ScalarSelect, case, delete, func, insert, select, update

from kenpin.errors import ConflictError, NotFoundError
from kenpin.store.database import ring
from kenpin.store.ids import new_id, now, time_of
from kenpin.store.signals import Queue
from kenpin.store.tables.base import constant
from kenpin.store.tables.events import DeliveryState, Kind, deliveries, delivery_attempts, events, webhooks

MOST_PER_PROJECT = 20


class Webhook(BaseModel):
    id: str
    project: str = Field(examples=["default"])
    url: str = Field(examples=["https://erp.example.com/kenpin"])
    types: list[Kind] | None = Field(description="The events that it gets. Null: all.")
    paused: bool = Field(description="Events wait while it is paused.")
    old_secret_until: datetime | None = Field(description="Until when the secret before the last rotation also signs.")
    pending: int = Field(description="Deliveries that wait to be sent or retried.")
    failed: int = Field(description="Deliveries that were given up.")
    created_at: datetime


class WebhookWithSecret(Webhook):
    secret: str = Field(description="Signs every delivery. Shown only now.", examples=["whsec_…"])


class Attempt(BaseModel):
    started_at: datetime
    milliseconds: int
    status_code: int | None = Field(description="The receiver's answer, if it gave one.", examples=[204])
    response: str | None = Field(description="The start of the body of an answer other than 2xx.")
    error: str | None = Field(description="Why it failed.")


class Delivery(BaseModel):
    event_id: str
    type: Kind
    job_id: str | None
    state: DeliveryState
    created_at: datetime
    next_attempt_at: datetime | None
    attempts: list[Attempt] = Field(description="The oldest first.")


def _in_state(state: DeliveryState) -> ColumnElement[bool]:
    exact: ColumnElement[bool] = deliveries.c.state == state
    # The second condition lets the index of undelivered events serve.
    undelivered = deliveries.c.state != constant(DeliveryState.DELIVERED)
    return exact if state == DeliveryState.DELIVERED else exact & undelivered


def _how_many(state: DeliveryState) -> ScalarSelect[int]:
    return select(func.count()).where(deliveries.c.webhook_id == webhooks.c.id, _in_state(state)).scalar_subquery()


_ALL = select(webhooks, *(_how_many(state).label(state) for state in (DeliveryState.PENDING, DeliveryState.FAILED)))


def get(connection: Connection, webhook_id: str) -> Webhook:
    row = connection.execute(_ALL.where(webhooks.c.id == webhook_id)).first()
    if row is None:
        raise NotFoundError(f"There is no webhook '{webhook_id}'.")
    return Webhook.model_validate(row._asdict())


def of_project(connection: Connection, project: str) -> list[Webhook]:
    rows = connection.execute(_ALL.where(webhooks.c.project == project).order_by(webhooks.c.id))
    return [Webhook.model_validate(row._asdict()) for row in rows]


def create(connection: Connection, project: str, url: str, types: Sequence[Kind] | None) -> WebhookWithSecret:
    if len(of_project(connection, project)) >= MOST_PER_PROJECT:
        raise ConflictError(f"A project can have {MOST_PER_PROJECT} webhooks. Delete one first.")
    webhook_id, secret = new_id(), _new_secret()
    row = {"id": webhook_id, "project": project, "url": url, "types": types, "secret": secret}
    connection.execute(insert(webhooks).values(**row, paused=False, created_at=now()))
    return WebhookWithSecret(secret=secret, **get(connection, webhook_id).model_dump())


def change(connection: Connection, webhook_id: str, **columns: Any) -> Webhook:
    """A mended address or the end of a pause makes all that waits due at once."""
    if columns:
        connection.execute(update(webhooks).where(webhooks.c.id == webhook_id).values(columns))
    if "url" in columns or columns.get("paused") is False:
        _queue_again(connection, webhook_id, _in_state(DeliveryState.PENDING))
    return get(connection, webhook_id)


def rotate_secret(connection: Connection, webhook_id: str, overlap: timedelta) -> WebhookWithSecret:
    secret = _new_secret()
    old = {
        "old_secret": webhooks.c.secret if overlap else None,
        "old_secret_until": now() + overlap if overlap else None,
    }
    return WebhookWithSecret(secret=secret, **change(connection, webhook_id, secret=secret, **old).model_dump())


def remove(connection: Connection, webhook_id: str) -> None:
    connection.execute(delete(webhooks).where(webhooks.c.id == webhook_id))


def send_test(connection: Connection, webhook: Webhook) -> str:
    """Queue an event for this webhook alone, and return its id. Position 0 keeps it out of the feed."""
    if webhook.paused:
        raise ConflictError("The webhook is paused. Resume it first.")
    event = {"id": (event_id := new_id()), "project": webhook.project, "kind": Kind.TEST, "position": 0}
    connection.execute(insert(events).values(**event, data={"id": webhook.id}))
    queued = {"state": DeliveryState.PENDING, "tries": 0, "due_at": now()}
    connection.execute(insert(deliveries).values(webhook_id=webhook.id, event_id=event_id, **queued))
    ring(connection, Queue.DELIVERY)
    return event_id


def resend(connection: Connection, webhook_id: str, event_id: str) -> None:
    _queue_again(connection, webhook_id, deliveries.c.event_id == event_id)


def resend_undelivered(connection: Connection, webhook_id: str) -> None:
    _queue_again(connection, webhook_id, deliveries.c.state != constant(DeliveryState.DELIVERED))


def delivery(connection: Connection, webhook_id: str, event_id: str) -> Delivery:
    found = _log(connection, webhook_id, [deliveries.c.event_id == event_id], 1)
    if not found:
        raise NotFoundError(f"This webhook has no delivery of an event '{event_id}'.")
    return found[0]


def log(
    connection: Connection, webhook_id: str, state: DeliveryState | None, before: str | None, limit: int
) -> list[Delivery]:
    """The newest first."""
    conditions = [_in_state(state)] if state else []
    return _log(connection, webhook_id, [*conditions, deliveries.c.event_id < before] if before else conditions, limit)


def _log(
    connection: Connection, webhook_id: str, conditions: Sequence[ColumnElement[bool]], limit: int
) -> list[Delivery]:
    next_attempt = case((deliveries.c.state == DeliveryState.PENDING, deliveries.c.due_at)).label("next_attempt_at")
    listed = select(deliveries, events.c.kind.label("type"), events.c.job_id, next_attempt).join_from(
        deliveries, events
    )
    wanted = listed.where(deliveries.c.webhook_id == webhook_id, *conditions)
    rows = connection.execute(wanted.order_by(deliveries.c.event_id.desc()).limit(limit)).all()
    made = select(delivery_attempts).where(
        delivery_attempts.c.webhook_id == webhook_id, delivery_attempts.c.event_id.in_([row.event_id for row in rows])
    )
    attempts = defaultdict(list)
    for attempt in connection.execute(made.order_by(delivery_attempts.c.id)):
        started_at = time_of(attempt.id) - timedelta(milliseconds=attempt.milliseconds)
        attempts[attempt.event_id].append(attempt._asdict() | {"started_at": started_at})
    return [
        Delivery(**row._asdict(), created_at=time_of(row.event_id), attempts=attempts[row.event_id]) for row in rows
    ]


def _queue_again(connection: Connection, webhook_id: str, which: ColumnElement[bool]) -> None:
    resting = update(deliveries).where(deliveries.c.webhook_id == webhook_id, deliveries.c.lease_id.is_(None), which)
    connection.execute(resting.values(state=DeliveryState.PENDING, tries=0, due_at=now()))
    ring(connection, Queue.DELIVERY)


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"

"""The outbox: events, the webhooks that want them, and every attempt to deliver one."""

from enum import StrEnum

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, ForeignKeyConstraint, Index, Integer, Table, Text

from kenpin.store.tables import core
from kenpin.store.tables.base import Id, Json, Time, metadata, one_of, partial_index
from kenpin.store.tables.jobs import jobs


class Kind(StrEnum):
    PROVISIONAL = "job.provisional"
    FINAL = "job.final"
    CORRECTION = "job.corrected"
    FAILURE = "job.failed"
    BATCH_FINISHED = "batch.finished"
    REPORT_FINISHED = "report.finished"
    ALERT = "alert.raised"
    TEST = "webhook.test"


# Only administrators may read reports and alerts, so the feed shows their events to nobody else.
FOR_ADMINISTRATORS = (Kind.REPORT_FINISHED, Kind.ALERT)


class DeliveryState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"


events = Table(
    "events",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project", ForeignKey(core.projects.c.name), nullable=False),
    Column("kind", Text, nullable=False),
    # A job's event points at a revision, which never changes, instead of holding a copy.
    Column("job_id", ForeignKey(jobs.c.id, ondelete="CASCADE")),
    Column("revision", Integer),
    Column("data", Json, nullable=False),
    Column("position", BigInteger),  # in the feed; given after the commit
    partial_index("events_by_job", "job_id", where="job_id IS NOT NULL"),
    partial_index("events_unnumbered", "id", where="position IS NULL"),
    partial_index("events_in_feed", "position", where="position IS NOT NULL"),
    partial_index("events_of_project", "project", "position", where="position IS NOT NULL"),
)

# One row. Whoever numbers events holds its lock.
feed = Table(
    "feed",
    metadata,
    Column("id", Id, primary_key=True),
    Column("length", BigInteger, nullable=False),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project", ForeignKey(core.projects.c.name), nullable=False),
    Column("url", Text, nullable=False),
    Column("types", Json),  # null for all
    Column("paused", Boolean, nullable=False),
    Column("secret", Text, nullable=False),
    Column("old_secret", Text),
    Column("old_secret_until", Time),
    Column("created_at", Time, nullable=False),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("webhook_id", ForeignKey("webhooks.id", ondelete="CASCADE"), primary_key=True),
    Column("event_id", ForeignKey("events.id", ondelete="CASCADE"), primary_key=True),
    Column("state", Text, nullable=False),
    Column("tries", Integer, nullable=False),  # since it was last queued
    Column("due_at", Time, nullable=False),
    Column("lease_id", Id),
    one_of("state", DeliveryState),
    Index("deliveries_by_event", "event_id"),
    partial_index("deliveries_due", "webhook_id", "due_at", where="state = 'pending' AND lease_id IS NULL"),
    partial_index("deliveries_in_flight", "lease_id", where="lease_id IS NOT NULL"),
    partial_index("deliveries_undelivered", "webhook_id", "state", "event_id", where="state <> 'delivered'"),
)

delivery_attempts = Table(
    "delivery_attempts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("webhook_id", Id, nullable=False),
    Column("event_id", Id, nullable=False),
    Column("status_code", Integer),
    Column("error", Text),
    Column("response", Text),
    Column("milliseconds", Integer, nullable=False),
    ForeignKeyConstraint(
        ["webhook_id", "event_id"], ["deliveries.webhook_id", "deliveries.event_id"], ondelete="CASCADE"
    ),
    Index("delivery_attempts_by_delivery", "webhook_id", "event_id"),
)

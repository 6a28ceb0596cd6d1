"""Long work that a worker does in the background: reading a data set, an evaluation, training."""

from enum import StrEnum

from sqlalchemy import Boolean, CheckConstraint, Column, ForeignKey, Index, Integer, Table, Text

from kenpin.store.tables import core
from kenpin.store.tables.base import Id, Json, Time, metadata, one_of, partial_index


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


runs = Table(
    "runs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project", ForeignKey(core.projects.c.name), nullable=False),
    Column("queue", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("subject", Id),  # the id of what it is about, such as a data set
    Column("parameters", Json, nullable=False),
    Column("is_report", Boolean, nullable=False),  # its end is an event
    Column("status", Text, nullable=False),
    Column("progress", Json),
    Column("attempts", Integer, nullable=False),
    Column("lease_id", Id),
    Column("cancel_requested", Boolean, nullable=False),
    Column("error", Text),
    Column("result", Json),
    Column("files", Json, nullable=False),  # names
    Column("author_id", ForeignKey(core.accounts.c.id)),
    Column("created_at", Time, nullable=False),
    Column("started_at", Time),
    Column("finished_at", Time),
    one_of("status", RunStatus),
    CheckConstraint("(status = 'running') = (lease_id IS NOT NULL)", name="leased_while_running"),
    CheckConstraint("(status = 'failed') = (error IS NOT NULL)", name="failure_says_why"),
    CheckConstraint("(status IN ('queued', 'running')) = (finished_at IS NULL)", name="finished_when_over"),
    Index("runs_by_project", "project", "kind", "id"),
    partial_index("runs_by_subject", "subject", "id", where="subject IS NOT NULL"),
    partial_index("runs_unfinished", "queue", "id", where="finished_at IS NULL"),
)

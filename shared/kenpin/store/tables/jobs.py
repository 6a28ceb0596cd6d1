"""Jobs and their results."""

from enum import StrEnum

from sqlalchemy import (
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from kenpin.store.tables import core
from kenpin.store.tables.base import Id, Json, Time, metadata, one_of, partial_index


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    IN_REVIEW = "in_review"
    DONE = "done"
    FAILED = "failed"


class Decider(StrEnum):
    MODEL = "model"
    REVIEWER = "reviewer"
    AUDITOR = "auditor"
    ADJUDICATOR = "adjudicator"


jobs = Table(
    "jobs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project", ForeignKey(core.projects.c.name), nullable=False),
    Column("status", Text, nullable=False),
    Column("reference", Text),
    Column("source", Text),
    Column("expected_counts", Json),
    Column("batch_id", Id),
    Column("idempotency_key", Text),
    Column("request_id", Text),  # for the workers' logs
    Column("filename", Text),
    Column("media_type", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("bulk", Boolean, nullable=False),  # waits behind single photos
    Column("labelling", Boolean, nullable=False, default=False),  # sent only to be labelled by people
    Column("attempts", Integer, nullable=False),
    Column("lease_id", Id),
    Column("revision", Integer),  # the newest
    Column("error", Text),
    Column("created_at", Time, nullable=False),
    Column("finished_at", Time),
    one_of("status", Status),
    CheckConstraint("(status = 'running') = (lease_id IS NOT NULL)", name="leased_while_running"),
    CheckConstraint("status NOT IN ('in_review', 'done') OR revision IS NOT NULL", name="has_result"),
    CheckConstraint("(status = 'failed') = (error IS NOT NULL)", name="failure_says_why"),
    Index("jobs_by_project", "project", "id"),
    partial_index("jobs_queued", "bulk", "id", where="status = 'queued'"),
    partial_index("jobs_unsettled", "status", "project", "id", where="status <> 'done'"),
    partial_index("jobs_by_reference", "reference", "id", where="reference IS NOT NULL"),
    partial_index("jobs_by_source", "source", "id", where="source IS NOT NULL"),
    partial_index("jobs_by_batch", "batch_id", "id", where="batch_id IS NOT NULL"),
    partial_index("jobs_idempotency", "project", "idempotency_key", where="idempotency_key IS NOT NULL", unique=True),
)

# What the model saw in a job's image and how the policy routed it. The key allows one per job.
predictions = Table(
    "predictions",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("model_id", ForeignKey(core.models.c.id), nullable=False),
    Column("engine", Text, nullable=False),
    Column("precision", Text, nullable=False),
    Column("cap_score", Double),
    Column("capped", Boolean, nullable=False),
    Column("doubt", Double, nullable=False),
    Column("reasons", Json, nullable=False),
    Column("audit_probability", Double, nullable=False),
    Column("audit_draw", Double, nullable=False),  # uniform; the job is audited if it is under the probability
    Column("brightness", Double, nullable=False),
    Column("sharpness", Double, nullable=False),
    Column("candidates", LargeBinary, nullable=False),
    partial_index("predictions_audited", "job_id", where="audit_draw < audit_probability"),
)

# Append-only. Number 1 is the model's.
revisions = Table(
    "revisions",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("decided_by", Text, nullable=False),
    Column("author_id", ForeignKey(core.accounts.c.id)),
    Column("final", Boolean, nullable=False),
    Column("policy_version", Integer, nullable=False),
    Column("note", Text),
    Column("created_at", Time, nullable=False),
    one_of("decided_by", Decider),
    CheckConstraint("(decided_by = 'model') = (author_id IS NULL)", name="people_are_named"),
)

detections = Table(
    "detections",
    metadata,
    Column("job_id", Id, primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("label", Text, nullable=False),
    Column("confidence", Double),  # null where a person decided
    *(Column(corner, Double, nullable=False) for corner in ("x1", "y1", "x2", "y2")),
    ForeignKeyConstraint(["job_id", "revision"], ["revisions.job_id", "revisions.number"], ondelete="CASCADE"),
    Index("detections_by_label", "label", "job_id"),
    sqlite_with_rowid=False,
)

"""Batches. A batch's photos are the jobs that carry its id."""

from sqlalchemy import CheckConstraint, Column, ForeignKey, Index, Table, Text, UniqueConstraint

from kenpin.store.tables import core
from kenpin.store.tables.base import Id, Time, metadata

batches = Table(
    "batches",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project", ForeignKey(core.projects.c.name), nullable=False),
    Column("name", Text),
    Column("reference", Text),
    Column("source", Text),
    Column("idempotency_key", Text),
    Column("fingerprint", Text, nullable=False),  # of the request that made it
    Column("created_at", Time, nullable=False),
    Column("closed_at", Time),
    Column("finished_at", Time),
    CheckConstraint("finished_at IS NULL OR closed_at IS NOT NULL", name="closed_before_finished"),
    UniqueConstraint("project", "idempotency_key"),
    Index("batches_by_project", "project", "id"),
)

# The files of a batch that did not become jobs.
refused_files = Table(
    "refused_files",
    metadata,
    Column("id", Id, primary_key=True),
    Column("batch_id", ForeignKey("batches.id", ondelete="CASCADE"), nullable=False),
    Column("key", Text, nullable=False),
    Column("filename", Text),
    Column("sha256", Text),
    Column("error", Text, nullable=False),
    UniqueConstraint("batch_id", "key"),
)

"""Batches that were sent to several reviewers to become test sets."""

from sqlalchemy import Column, ForeignKey, Index, Integer, Table, Text

from kenpin.store.tables import core
from kenpin.store.tables.base import Id, Time, metadata
from kenpin.store.tables.batches import batches
from kenpin.store.tables.runs import runs

labellings = Table(
    "labellings",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project", ForeignKey(core.projects.c.name), nullable=False),
    Column("name", Text, nullable=False),
    Column("batch_id", ForeignKey(batches.c.id, ondelete="CASCADE"), nullable=False, unique=True),
    Column("answers_each", Integer, nullable=False),
    Column("run_id", ForeignKey(runs.c.id, ondelete="SET NULL")),  # the last to freeze it; the test set takes its id
    Column("author_id", ForeignKey(core.accounts.c.id), nullable=False),
    Column("created_at", Time, nullable=False),
    Index("labellings_by_project", "project", "id"),
)

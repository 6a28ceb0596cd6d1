"""Data sets. Each is one stored file, which never changes."""

from sqlalchemy import BigInteger, Boolean, CheckConstraint, Column, ForeignKey, Index, Table, Text

from kenpin.store.tables import core
from kenpin.store.tables.base import Id, Json, Time, metadata
from kenpin.store.tables.runs import runs

datasets = Table(
    "datasets",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project", ForeignKey(core.projects.c.name), nullable=False),
    Column("name", Text, nullable=False),
    Column("labelled_by", Text),
    Column("is_detections", Boolean, nullable=False),
    Column("filename", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("run_id", ForeignKey(runs.c.id, ondelete="SET NULL")),  # that reads the upload
    Column("contents", Json),  # null until the file has been read
    Column("author_id", ForeignKey(core.accounts.c.id)),
    Column("created_at", Time, nullable=False),
    Column("frozen_at", Time),
    CheckConstraint(
        "frozen_at IS NULL OR (contents IS NOT NULL AND labelled_by IS NOT NULL AND NOT is_detections)",
        name="frozen_is_complete",
    ),
    Index("datasets_by_project", "project", "id"),
)

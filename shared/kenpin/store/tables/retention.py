"""How long each project keeps its jobs, and the files that wait to be deleted."""

from sqlalchemy import CheckConstraint, Column, ForeignKey, Integer, Table, Text

from kenpin.store.tables import core
from kenpin.store.tables.base import Id, Time, metadata

retention = Table(
    "retention",
    metadata,
    Column("project", ForeignKey(core.projects.c.name), primary_key=True),
    Column("days", Integer),  # null for ever
    Column("changed_at", Time, nullable=False),
    Column("deleted_before", Time),  # never moves back
    CheckConstraint("days >= 1", name="at_least_a_day"),
)

# Files whose rows are gone.
trash = Table(
    "trash",
    metadata,
    Column("key", Id, primary_key=True),
)

# One row per running backup. While there is one, the trash is not emptied.
trash_holds = Table(
    "trash_holds",
    metadata,
    Column("id", Id, primary_key=True),
    Column("expires_at", Time, nullable=False),
)

# How far a folder has been searched for files without a row.
orphan_sweeps = Table(
    "orphan_sweeps",
    metadata,
    Column("folder", Id, primary_key=True),
    Column("stamp", Text, nullable=False),  # the same text is stored beside the folder
    Column("swept_until", Time, nullable=False),
)

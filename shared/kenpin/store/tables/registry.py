"""Where each model came from, and each change of a project's model."""

from sqlalchemy import CheckConstraint, Column, ForeignKey, Index, Integer, Table, Text

from kenpin.store.tables import core
from kenpin.store.tables.base import Id, Json, Time, metadata, one_of
from kenpin.store.tables.runs import runs

# A model that was trained or uploaded belongs to its project. One without a row here was named to the server.
versions = Table(
    "versions",
    metadata,
    Column("model_id", ForeignKey(core.models.c.id), primary_key=True),
    Column("project", ForeignKey(core.projects.c.name), nullable=False),
    Column("origin", Text, nullable=False),
    Column("licence", Text),
    Column("parent_id", ForeignKey(core.models.c.id)),
    Column("training", Json),
    Column("run_id", ForeignKey(runs.c.id, ondelete="SET NULL")),
    Column("author_id", ForeignKey(core.accounts.c.id)),
    one_of("origin", ("trained", "uploaded")),
    CheckConstraint("(origin = 'trained') = (training IS NOT NULL)", name="trained_says_how"),
    Index("versions_by_project", "project", "model_id"),
)

# What a training found before its first epoch, which can be read while it runs.
training_findings = Table(
    "training_findings",
    metadata,
    Column("run_id", ForeignKey(runs.c.id, ondelete="CASCADE"), primary_key=True),
    Column("findings", Json, nullable=False),
)

switches = Table(
    "switches",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project", ForeignKey(core.projects.c.name), nullable=False),
    Column("kind", Text, nullable=False),
    Column("model_id", ForeignKey(core.models.c.id), nullable=False),
    Column("previous_model_id", ForeignKey(core.models.c.id), nullable=False),
    Column("previous_policy_version", Integer, nullable=False),
    Column("promotion_id", ForeignKey(runs.c.id), unique=True),
    Column("undoes_id", ForeignKey("switches.id"), unique=True),
    Column("reason", Text),
    Column("author_id", ForeignKey(core.accounts.c.id)),
    Column("created_at", Time, nullable=False),
    one_of("kind", ("promotion", "override", "rollback")),
    CheckConstraint("(kind = 'rollback') = (promotion_id IS NULL)", name="promotion_was_compared"),
    CheckConstraint("(kind = 'rollback') = (undoes_id IS NOT NULL)", name="rollback_undoes_one"),
    CheckConstraint("kind <> 'override' OR (reason IS NOT NULL AND author_id IS NOT NULL)", name="override_on_record"),
    Index("switches_by_project", "project", "id"),
)

"""Live quality: scored audits, certificates, watched sources, alerts and the re-test schedule."""

from enum import StrEnum

from sqlalchemy import Boolean, CheckConstraint, Column, Double, ForeignKey, Index, Integer, LargeBinary, Table, Text

from kenpin.store.tables import core
from kenpin.store.tables.base import Id, Json, Time, metadata, one_of, partial_index
from kenpin.store.tables.jobs import jobs

NO_SOURCE = ""  # the name under which jobs without a source are watched


class AlertKind(StrEnum):
    DRIFT = "drift"
    SILENCE = "silence"
    CERTIFICATE = "certificate"


class Lapse(StrEnum):
    MODEL = "model_changed"
    RULES = "rules_changed"
    AUDITS = "contradicted"
    REPLACED = "replaced"


# Saves matching a drawn job's boxes at every look. A row counts only while its stamp is its audit's.
audit_scores = Table(
    "audit_scores",
    metadata,
    Column("job_id", ForeignKey(jobs.c.id, ondelete="CASCADE"), primary_key=True),
    Column("stamp", Text, nullable=False),
    Column("scored", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

certificates = Table(
    "certificates",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project", ForeignKey(core.projects.c.name), nullable=False),
    Column("target", Double, nullable=False),
    Column("wrong_by", Text, nullable=False),
    Column("policy_version", Integer, nullable=False),
    Column("build", Json, nullable=False),
    Column("data", Json, nullable=False),
    Column("option", Json, nullable=False),
    Column("author_id", ForeignKey(core.accounts.c.id), nullable=False),
    Column("created_at", Time, nullable=False),
    Column("lapse", Text),
    Column("lapsed_at", Time),
    one_of("lapse", Lapse),
    CheckConstraint("(lapse IS NULL) = (lapsed_at IS NULL)", name="lapse_has_time"),
    Index("certificates_by_project", "project", "id"),
    partial_index("certificates_in_force", "project", where="lapse IS NULL", unique=True),
)

sources = Table(
    "watched_sources",
    metadata,
    Column("project", ForeignKey(core.projects.c.name), primary_key=True),
    Column("name", Id, primary_key=True),
    Column("photos", Integer, nullable=False),
    Column("last_seen_at", Time, nullable=False),
    Column("baseline_photos", Integer, nullable=False),
    Column("changed", Json, nullable=False),  # the signals that are not back to normal
    Column("silent", Boolean, nullable=False),
    Column("relearn", Boolean, nullable=False),
    Column("traffic", LargeBinary, nullable=False),
    Column("watch", LargeBinary),
)

alerts = Table(
    "alerts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("project", ForeignKey(core.projects.c.name), nullable=False),
    Column("kind", Text, nullable=False),
    Column("source", Id, nullable=False),
    Column("details", Json, nullable=False),
    Column("audit_until", Time),
    Column("created_at", Time, nullable=False),
    Column("acknowledged_at", Time),
    Column("acknowledged_by_id", ForeignKey(core.accounts.c.id)),
    one_of("kind", AlertKind),
    CheckConstraint("(acknowledged_at IS NULL) = (acknowledged_by_id IS NULL)", name="acknowledger_is_named"),
    Index("alerts_by_project", "project", "id"),
    Index("alerts_raising_audits", "project", "source", "audit_until"),
    partial_index("alerts_open", "project", "id", where="acknowledged_at IS NULL"),
)

retests = Table(
    "retest_schedules",
    metadata,
    Column("project", ForeignKey(core.projects.c.name), primary_key=True),
    Column("every_days", Integer, nullable=False),
    Column("due_at", Time, nullable=False),
)

# How far the metrics worker has come in each of its chores, as an id or the first id of a moment.
bookmarks = Table(
    "quality_bookmarks",
    metadata,
    Column("name", Id, primary_key=True),
    Column("position", Id, nullable=False),
)

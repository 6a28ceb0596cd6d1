"""Audit scores, certificates and alerts."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "quality_bookmarks",
        sa.Column("name", ID, nullable=False),
        sa.Column("position", ID, nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("quality_bookmarks_pk")),
    )
    op.create_table(
        "alerts",
        sa.Column("id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("source", ID, nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("audit_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("acknowledged_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("acknowledged_by_id", ID, nullable=True),
        sa.CheckConstraint("kind IN ('drift', 'silence', 'certificate')", name=op.f("alerts_kind_ck")),
        sa.CheckConstraint(
            "(acknowledged_at IS NULL) = (acknowledged_by_id IS NULL)", name=op.f("alerts_acknowledger_is_named_ck")
        ),
        sa.ForeignKeyConstraint(["acknowledged_by_id"], ["accounts.id"], name=op.f("alerts_acknowledged_by_id_fk")),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("alerts_project_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("alerts_pk")),
    )
    op.create_index("alerts_by_project", "alerts", ["project", "id"], unique=False)
    op.create_index(
        "alerts_open",
        "alerts",
        ["project", "id"],
        unique=False,
        sqlite_where=sa.text("acknowledged_at IS NULL"),
        postgresql_where=sa.text("acknowledged_at IS NULL"),
    )
    op.create_index("alerts_raising_audits", "alerts", ["project", "source", "audit_until"], unique=False)
    op.create_table(
        "certificates",
        sa.Column("id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("target", sa.Double(), nullable=False),
        sa.Column("wrong_by", sa.Text(), nullable=False),
        sa.Column("policy_version", sa.Integer(), nullable=False),
        sa.Column("build", sa.JSON(), nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("option", sa.JSON(), nullable=False),
        sa.Column("author_id", ID, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("lapse", sa.Text(), nullable=True),
        sa.Column("lapsed_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint(
            "lapse IN ('model_changed', 'rules_changed', 'contradicted', 'replaced')",
            name=op.f("certificates_lapse_ck"),
        ),
        sa.CheckConstraint("(lapse IS NULL) = (lapsed_at IS NULL)", name=op.f("certificates_lapse_has_time_ck")),
        sa.ForeignKeyConstraint(["author_id"], ["accounts.id"], name=op.f("certificates_author_id_fk")),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("certificates_project_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("certificates_pk")),
    )
    op.create_index("certificates_by_project", "certificates", ["project", "id"], unique=False)
    op.create_index(
        "certificates_in_force",
        "certificates",
        ["project"],
        unique=True,
        sqlite_where=sa.text("lapse IS NULL"),
        postgresql_where=sa.text("lapse IS NULL"),
    )
    op.create_table(
        "retest_schedules",
        sa.Column("project", ID, nullable=False),
        sa.Column("every_days", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("retest_schedules_project_fk")),
        sa.PrimaryKeyConstraint("project", name=op.f("retest_schedules_pk")),
    )
    op.create_table(
        "watched_sources",
        sa.Column("project", ID, nullable=False),
        sa.Column("name", ID, nullable=False),
        sa.Column("photos", sa.Integer(), nullable=False),
        sa.Column("last_seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("baseline_photos", sa.Integer(), nullable=False),
        sa.Column("changed", sa.JSON(), nullable=False),
        sa.Column("silent", sa.Boolean(), nullable=False),
        sa.Column("relearn", sa.Boolean(), nullable=False),
        sa.Column("traffic", sa.LargeBinary(), nullable=False),
        sa.Column("watch", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("watched_sources_project_fk")),
        sa.PrimaryKeyConstraint("project", "name", name=op.f("watched_sources_pk")),
    )
    op.create_table(
        "audit_scores",
        sa.Column("job_id", ID, nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("scored", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("audit_scores_job_id_fk"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", name=op.f("audit_scores_pk")),
        sqlite_with_rowid=False,
    )

"""Data sets, background runs and their reports."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", ID, nullable=True),
        sa.Column("parameters", sa.JSON(), nullable=False),
        sa.Column("is_report", sa.Boolean(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("progress", sa.JSON(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("lease_id", ID, nullable=True),
        sa.Column("cancel_requested", sa.Boolean(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("author_id", ID, nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint("(status = 'failed') = (error IS NOT NULL)", name=op.f("runs_failure_says_why_ck")),
        sa.CheckConstraint("(status = 'running') = (lease_id IS NOT NULL)", name=op.f("runs_leased_while_running_ck")),
        sa.CheckConstraint(
            "(status IN ('queued', 'running')) = (finished_at IS NULL)", name=op.f("runs_finished_when_over_ck")
        ),
        sa.CheckConstraint(
            "status IN ('queued', 'running', 'done', 'failed', 'cancelled')", name=op.f("runs_status_ck")
        ),
        sa.ForeignKeyConstraint(["author_id"], ["accounts.id"], name=op.f("runs_author_id_fk")),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("runs_project_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("runs_pk")),
    )
    op.create_index("runs_by_project", "runs", ["project", "kind", "id"], unique=False)
    op.create_index(
        "runs_by_subject",
        "runs",
        ["subject", "id"],
        unique=False,
        sqlite_where=sa.text("subject IS NOT NULL"),
        postgresql_where=sa.text("subject IS NOT NULL"),
    )
    op.create_index(
        "runs_unfinished",
        "runs",
        ["queue", "id"],
        unique=False,
        sqlite_where=sa.text("finished_at IS NULL"),
        postgresql_where=sa.text("finished_at IS NULL"),
    )
    op.create_table(
        "datasets",
        sa.Column("id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("labelled_by", sa.Text(), nullable=True),
        sa.Column("is_detections", sa.Boolean(), nullable=False),
        sa.Column("filename", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("run_id", ID, nullable=True),
        sa.Column("contents", sa.JSON(), nullable=True),
        sa.Column("author_id", ID, nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("frozen_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint(
            "frozen_at IS NULL OR (contents IS NOT NULL AND labelled_by IS NOT NULL AND NOT is_detections)",
            name=op.f("datasets_frozen_is_complete_ck"),
        ),
        sa.ForeignKeyConstraint(["author_id"], ["accounts.id"], name=op.f("datasets_author_id_fk")),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("datasets_project_fk")),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("datasets_run_id_fk"), ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id", name=op.f("datasets_pk")),
    )
    op.create_index("datasets_by_project", "datasets", ["project", "id"], unique=False)

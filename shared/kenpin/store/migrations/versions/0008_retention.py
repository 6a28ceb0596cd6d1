"""Retention, and the files that wait to be deleted."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "orphan_sweeps",
        sa.Column("folder", ID, nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("swept_until", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("folder", name=op.f("orphan_sweeps_pk")),
    )
    op.create_table(
        "trash", sa.Column("key", ID, nullable=False), sa.PrimaryKeyConstraint("key", name=op.f("trash_pk"))
    )
    op.create_table(
        "trash_holds",
        sa.Column("id", ID, nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("trash_holds_pk")),
    )
    op.create_table(
        "retention",
        sa.Column("project", ID, nullable=False),
        sa.Column("days", sa.Integer(), nullable=True),
        sa.Column("changed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("deleted_before", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint("days >= 1", name=op.f("retention_at_least_a_day_ck")),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("retention_project_fk")),
        sa.PrimaryKeyConstraint("project", name=op.f("retention_pk")),
    )

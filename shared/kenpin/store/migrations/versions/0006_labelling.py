"""Blind labelling rounds."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "labellings",
        sa.Column("id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("batch_id", ID, nullable=False),
        sa.Column("answers_each", sa.Integer(), nullable=False),
        sa.Column("run_id", ID, nullable=True),
        sa.Column("author_id", ID, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["accounts.id"], name=op.f("labellings_author_id_fk")),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name=op.f("labellings_batch_id_fk"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("labellings_project_fk")),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("labellings_run_id_fk"), ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id", name=op.f("labellings_pk")),
        sa.UniqueConstraint("batch_id", name=op.f("labellings_batch_id_uq")),
    )
    op.create_index("labellings_by_project", "labellings", ["project", "id"], unique=False)

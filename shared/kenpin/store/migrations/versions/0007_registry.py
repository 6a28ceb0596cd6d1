"""The model registry."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "switches",
        sa.Column("id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("model_id", ID, nullable=False),
        sa.Column("previous_model_id", ID, nullable=False),
        sa.Column("previous_policy_version", sa.Integer(), nullable=False),
        sa.Column("promotion_id", ID, nullable=True),
        sa.Column("undoes_id", ID, nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("author_id", ID, nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.CheckConstraint(
            "(kind = 'rollback') = (promotion_id IS NULL)", name=op.f("switches_promotion_was_compared_ck")
        ),
        sa.CheckConstraint(
            "(kind = 'rollback') = (undoes_id IS NOT NULL)", name=op.f("switches_rollback_undoes_one_ck")
        ),
        sa.CheckConstraint(
            "kind <> 'override' OR (reason IS NOT NULL AND author_id IS NOT NULL)",
            name=op.f("switches_override_on_record_ck"),
        ),
        sa.CheckConstraint("kind IN ('promotion', 'override', 'rollback')", name=op.f("switches_kind_ck")),
        sa.ForeignKeyConstraint(["author_id"], ["accounts.id"], name=op.f("switches_author_id_fk")),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name=op.f("switches_model_id_fk")),
        sa.ForeignKeyConstraint(["previous_model_id"], ["models.id"], name=op.f("switches_previous_model_id_fk")),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("switches_project_fk")),
        sa.ForeignKeyConstraint(["promotion_id"], ["runs.id"], name=op.f("switches_promotion_id_fk")),
        sa.ForeignKeyConstraint(["undoes_id"], ["switches.id"], name=op.f("switches_undoes_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("switches_pk")),
        sa.UniqueConstraint("promotion_id", name=op.f("switches_promotion_id_uq")),
        sa.UniqueConstraint("undoes_id", name=op.f("switches_undoes_id_uq")),
    )
    op.create_index("switches_by_project", "switches", ["project", "id"], unique=False)
    op.create_table(
        "training_findings",
        sa.Column("run_id", ID, nullable=False),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("training_findings_run_id_fk"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", name=op.f("training_findings_pk")),
    )
    op.create_table(
        "versions",
        sa.Column("model_id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("licence", sa.Text(), nullable=True),
        sa.Column("parent_id", ID, nullable=True),
        sa.Column("training", sa.JSON(), nullable=True),
        sa.Column("run_id", ID, nullable=True),
        sa.Column("author_id", ID, nullable=True),
        sa.CheckConstraint("(origin = 'trained') = (training IS NOT NULL)", name=op.f("versions_trained_says_how_ck")),
        sa.CheckConstraint("origin IN ('trained', 'uploaded')", name=op.f("versions_origin_ck")),
        sa.ForeignKeyConstraint(["author_id"], ["accounts.id"], name=op.f("versions_author_id_fk")),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name=op.f("versions_model_id_fk")),
        sa.ForeignKeyConstraint(["parent_id"], ["models.id"], name=op.f("versions_parent_id_fk")),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("versions_project_fk")),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("versions_run_id_fk"), ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("model_id", name=op.f("versions_pk")),
    )
    op.create_index("versions_by_project", "versions", ["project", "model_id"], unique=False)

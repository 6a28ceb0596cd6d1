"""Events, webhooks, batches and counts."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "feed",
        sa.Column("id", ID, nullable=False),
        sa.Column("length", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("feed_pk")),
    )
    op.create_table(
        "tallies",
        sa.Column("project", ID, nullable=False),
        sa.Column("quarter", sa.Integer(), nullable=False),
        sa.Column("source", ID, nullable=True),
        sa.Column("has_reference", sa.Boolean(), nullable=False),
        sa.Column("label", ID, nullable=True),
        sa.Column("images", sa.BigInteger(), nullable=False),
        sa.Column("provisional_images", sa.BigInteger(), nullable=False),
        sa.Column("model_count", sa.BigInteger(), nullable=False),
        sa.Column("final_count", sa.BigInteger(), nullable=False),
        sa.Column("provisional_count", sa.BigInteger(), nullable=False),
        sa.Column("merged", sa.Boolean(), nullable=False),
    )
    op.create_index("tallies_by_time", "tallies", ["project", "quarter"], unique=False)
    op.create_index(
        "tallies_unmerged",
        "tallies",
        ["project", "quarter"],
        unique=False,
        sqlite_where=sa.text("NOT merged"),
        postgresql_where=sa.text("NOT merged"),
    )
    op.create_table(
        "batches",
        sa.Column("id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("reference", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint(
            "finished_at IS NULL OR closed_at IS NOT NULL", name=op.f("batches_closed_before_finished_ck")
        ),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("batches_project_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("batches_pk")),
        sa.UniqueConstraint("project", "idempotency_key", name=op.f("batches_project_idempotency_key_uq")),
    )
    op.create_index("batches_by_project", "batches", ["project", "id"], unique=False)
    op.create_table(
        "webhooks",
        sa.Column("id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("types", sa.JSON(), nullable=True),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("old_secret", sa.Text(), nullable=True),
        sa.Column("old_secret_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("webhooks_project_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("webhooks_pk")),
    )
    op.create_table(
        "events",
        sa.Column("id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("job_id", ID, nullable=True),
        sa.Column("revision", sa.Integer(), nullable=True),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("events_job_id_fk"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("events_project_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("events_pk")),
    )
    op.create_index(
        "events_by_job",
        "events",
        ["job_id"],
        unique=False,
        sqlite_where=sa.text("job_id IS NOT NULL"),
        postgresql_where=sa.text("job_id IS NOT NULL"),
    )
    op.create_index(
        "events_in_feed",
        "events",
        ["position"],
        unique=False,
        sqlite_where=sa.text("position IS NOT NULL"),
        postgresql_where=sa.text("position IS NOT NULL"),
    )
    op.create_index(
        "events_of_project",
        "events",
        ["project", "position"],
        unique=False,
        sqlite_where=sa.text("position IS NOT NULL"),
        postgresql_where=sa.text("position IS NOT NULL"),
    )
    op.create_index(
        "events_unnumbered",
        "events",
        ["id"],
        unique=False,
        sqlite_where=sa.text("position IS NULL"),
        postgresql_where=sa.text("position IS NULL"),
    )
    op.create_table(
        "refused_files",
        sa.Column("id", ID, nullable=False),
        sa.Column("batch_id", ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("filename", sa.Text(), nullable=True),
        sa.Column("sha256", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["batch_id"], ["batches.id"], name=op.f("refused_files_batch_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("refused_files_pk")),
        sa.UniqueConstraint("batch_id", "key", name=op.f("refused_files_batch_id_key_uq")),
    )
    op.create_table(
        "deliveries",
        sa.Column("webhook_id", ID, nullable=False),
        sa.Column("event_id", ID, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("lease_id", ID, nullable=True),
        sa.CheckConstraint("state IN ('pending', 'delivered', 'failed')", name=op.f("deliveries_state_ck")),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], name=op.f("deliveries_event_id_fk"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["webhook_id"], ["webhooks.id"], name=op.f("deliveries_webhook_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("webhook_id", "event_id", name=op.f("deliveries_pk")),
    )
    op.create_index("deliveries_by_event", "deliveries", ["event_id"], unique=False)
    op.create_index(
        "deliveries_due",
        "deliveries",
        ["webhook_id", "due_at"],
        unique=False,
        sqlite_where=sa.text("state = 'pending' AND lease_id IS NULL"),
        postgresql_where=sa.text("state = 'pending' AND lease_id IS NULL"),
    )
    op.create_index(
        "deliveries_in_flight",
        "deliveries",
        ["lease_id"],
        unique=False,
        sqlite_where=sa.text("lease_id IS NOT NULL"),
        postgresql_where=sa.text("lease_id IS NOT NULL"),
    )
    op.create_index(
        "deliveries_undelivered",
        "deliveries",
        ["webhook_id", "state", "event_id"],
        unique=False,
        sqlite_where=sa.text("state <> 'delivered'"),
        postgresql_where=sa.text("state <> 'delivered'"),
    )
    op.create_table(
        "delivery_attempts",
        sa.Column("id", ID, nullable=False),
        sa.Column("webhook_id", ID, nullable=False),
        sa.Column("event_id", ID, nullable=False),
        sa.Column("status_code", sa.Integer(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("response", sa.Text(), nullable=True),
        sa.Column("milliseconds", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["webhook_id", "event_id"],
            ["deliveries.webhook_id", "deliveries.event_id"],
            name=op.f("delivery_attempts_webhook_id_event_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("delivery_attempts_pk")),
    )
    op.create_index("delivery_attempts_by_delivery", "delivery_attempts", ["webhook_id", "event_id"], unique=False)

"""Accounts, projects, jobs and results."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("projects", sa.JSON(), nullable=True),
        sa.Column("is_person", sa.Boolean(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("key_hash", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint("role IN ('admin', 'reviewer', 'client')", name=op.f("accounts_role_ck")),
        sa.PrimaryKeyConstraint("id", name=op.f("accounts_pk")),
        sa.UniqueConstraint("key_hash", name=op.f("accounts_key_hash_uq")),
    )
    op.create_index(
        "accounts_name",
        "accounts",
        ["name"],
        unique=True,
        sqlite_where=sa.text("revoked_at IS NULL"),
        postgresql_where=sa.text("revoked_at IS NULL"),
    )
    op.create_table(
        "leases",
        sa.Column("id", ID, nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("leases_pk")),
    )
    op.create_table(
        "models",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("family", sa.Text(), nullable=False),
        sa.Column("labels", sa.JSON(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("review_below", sa.Double(), nullable=False),
        sa.Column("is_default", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("models_pk")),
    )
    op.create_index(
        "models_default",
        "models",
        ["is_default"],
        unique=True,
        sqlite_where=sa.text("is_default"),
        postgresql_where=sa.text("is_default"),
    )
    op.create_table(
        "projects",
        sa.Column("name", ID, nullable=False),
        sa.Column("time_zone", sa.Text(), nullable=False),
        sa.Column("model_id", ID, nullable=True),
        sa.Column("policy_version", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name=op.f("projects_model_id_fk")),
        sa.PrimaryKeyConstraint("name", name=op.f("projects_pk")),
    )
    op.create_table(
        "tokens",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("account_id", ID, nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.CheckConstraint("kind IN ('cookie', 'link')", name=op.f("tokens_kind_ck")),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("tokens_account_id_fk")),
        sa.PrimaryKeyConstraint("hash", name=op.f("tokens_pk")),
    )
    op.create_table(
        "jobs",
        sa.Column("id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reference", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("expected_counts", sa.JSON(), nullable=True),
        sa.Column("batch_id", ID, nullable=True),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.Column("filename", sa.Text(), nullable=True),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("bulk", sa.Boolean(), nullable=False),
        sa.Column("labelling", sa.Boolean(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("lease_id", ID, nullable=True),
        sa.Column("revision", sa.Integer(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint("(status = 'failed') = (error IS NOT NULL)", name=op.f("jobs_failure_says_why_ck")),
        sa.CheckConstraint("(status = 'running') = (lease_id IS NOT NULL)", name=op.f("jobs_leased_while_running_ck")),
        sa.CheckConstraint(
            "status IN ('queued', 'running', 'in_review', 'done', 'failed')", name=op.f("jobs_status_ck")
        ),
        sa.CheckConstraint(
            "status NOT IN ('in_review', 'done') OR revision IS NOT NULL", name=op.f("jobs_has_result_ck")
        ),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("jobs_project_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("jobs_pk")),
    )
    op.create_index(
        "jobs_by_batch",
        "jobs",
        ["batch_id", "id"],
        unique=False,
        sqlite_where=sa.text("batch_id IS NOT NULL"),
        postgresql_where=sa.text("batch_id IS NOT NULL"),
    )
    op.create_index("jobs_by_project", "jobs", ["project", "id"], unique=False)
    op.create_index(
        "jobs_by_reference",
        "jobs",
        ["reference", "id"],
        unique=False,
        sqlite_where=sa.text("reference IS NOT NULL"),
        postgresql_where=sa.text("reference IS NOT NULL"),
    )
    op.create_index(
        "jobs_by_source",
        "jobs",
        ["source", "id"],
        unique=False,
        sqlite_where=sa.text("source IS NOT NULL"),
        postgresql_where=sa.text("source IS NOT NULL"),
    )
    op.create_index(
        "jobs_idempotency",
        "jobs",
        ["project", "idempotency_key"],
        unique=True,
        sqlite_where=sa.text("idempotency_key IS NOT NULL"),
        postgresql_where=sa.text("idempotency_key IS NOT NULL"),
    )
    op.create_index(
        "jobs_queued",
        "jobs",
        ["bulk", "id"],
        unique=False,
        sqlite_where=sa.text("status = 'queued'"),
        postgresql_where=sa.text("status = 'queued'"),
    )
    op.create_index(
        "jobs_unsettled",
        "jobs",
        ["status", "project", "id"],
        unique=False,
        sqlite_where=sa.text("status <> 'done'"),
        postgresql_where=sa.text("status <> 'done'"),
    )
    op.create_table(
        "policies",
        sa.Column("project", ID, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("rules", sa.JSON(), nullable=False),
        sa.Column("author_id", ID, nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["accounts.id"], name=op.f("policies_author_id_fk")),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f("policies_project_fk")),
        sa.PrimaryKeyConstraint("project", "version", name=op.f("policies_pk")),
    )
    op.create_table(
        "predictions",
        sa.Column("job_id", ID, nullable=False),
        sa.Column("model_id", ID, nullable=False),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("precision", sa.Text(), nullable=False),
        sa.Column("cap_score", sa.Double(), nullable=True),
        sa.Column("capped", sa.Boolean(), nullable=False),
        sa.Column("doubt", sa.Double(), nullable=False),
        sa.Column("reasons", sa.JSON(), nullable=False),
        sa.Column("audit_probability", sa.Double(), nullable=False),
        sa.Column("audit_draw", sa.Double(), nullable=False),
        sa.Column("brightness", sa.Double(), nullable=False),
        sa.Column("sharpness", sa.Double(), nullable=False),
        sa.Column("candidates", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("predictions_job_id_fk"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name=op.f("predictions_model_id_fk")),
        sa.PrimaryKeyConstraint("job_id", name=op.f("predictions_pk")),
    )
    op.create_index(
        "predictions_audited",
        "predictions",
        ["job_id"],
        unique=False,
        sqlite_where=sa.text("audit_draw < audit_probability"),
        postgresql_where=sa.text("audit_draw < audit_probability"),
    )
    op.create_table(
        "revisions",
        sa.Column("job_id", ID, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("decided_by", sa.Text(), nullable=False),
        sa.Column("author_id", ID, nullable=True),
        sa.Column("final", sa.Boolean(), nullable=False),
        sa.Column("policy_version", sa.Integer(), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.CheckConstraint("(decided_by = 'model') = (author_id IS NULL)", name=op.f("revisions_people_are_named_ck")),
        sa.CheckConstraint(
            "decided_by IN ('model', 'reviewer', 'auditor', 'adjudicator')", name=op.f("revisions_decided_by_ck")
        ),
        sa.ForeignKeyConstraint(["author_id"], ["accounts.id"], name=op.f("revisions_author_id_fk")),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("revisions_job_id_fk"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "number", name=op.f("revisions_pk")),
    )
    op.create_table(
        "detections",
        sa.Column("job_id", ID, nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=True),
        sa.Column("x1", sa.Double(), nullable=False),
        sa.Column("y1", sa.Double(), nullable=False),
        sa.Column("x2", sa.Double(), nullable=False),
        sa.Column("y2", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id", "revision"],
            ["revisions.job_id", "revisions.number"],
            name=op.f("detections_job_id_revision_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("job_id", "revision", "position", name=op.f("detections_pk")),
        sqlite_with_rowid=False,
    )
    op.create_index("detections_by_label", "detections", ["label", "job_id"], unique=False)

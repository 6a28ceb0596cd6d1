"""Reviews and their answers."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "blind_rounds",
        sa.Column("job_id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("sampled", sa.Boolean(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=True),
        sa.Column("adjudicator_id", ID, nullable=True),
        sa.Column("deadline", sa.DateTime(timezone=True), nullable=True),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint(
            "(outcome = 'adjudicated') = (adjudicator_id IS NOT NULL)",
            name=op.f("blind_rounds_adjudicator_is_named_ck"),
        ),
        sa.CheckConstraint(
            "outcome IN ('collecting', 'disputed', 'agreed', 'adjudicated', 'single', 'expired')",
            name=op.f("blind_rounds_outcome_ck"),
        ),
        sa.ForeignKeyConstraint(["adjudicator_id"], ["accounts.id"], name=op.f("blind_rounds_adjudicator_id_fk")),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("blind_rounds_job_id_fk"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", name=op.f("blind_rounds_pk")),
    )
    op.create_index("blind_rounds_by_project", "blind_rounds", ["project", "outcome", "job_id"], unique=False)
    op.create_index(
        "blind_rounds_due",
        "blind_rounds",
        ["deadline"],
        unique=False,
        sqlite_where=sa.text("deadline IS NOT NULL"),
        postgresql_where=sa.text("deadline IS NOT NULL"),
    )
    op.create_table(
        "review_sightings",
        sa.Column("job_id", ID, nullable=False),
        sa.Column("account_id", ID, nullable=False),
        sa.Column("saw_result", sa.Boolean(), nullable=False),
        sa.Column("skipped_until", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=op.f("review_sightings_account_id_fk")),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("review_sightings_job_id_fk"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "account_id", name=op.f("review_sightings_pk")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "reviews",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.Column("project", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("policy_version", sa.Integer(), nullable=False),
        sa.Column("prior_revision", sa.Integer(), nullable=True),
        sa.Column("decider_id", ID, nullable=True),
        sa.Column("assignee_id", ID, nullable=True),
        sa.Column("holder_id", ID, nullable=True),
        sa.Column("lease", sa.Text(), nullable=True),
        sa.Column("lease_expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("claimed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("answer_id", ID, nullable=True),
        sa.Column("opened_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("deadline", sa.DateTime(timezone=True), nullable=True),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint(
            "(state = 'answered') = (answer_id IS NOT NULL)", name=op.f("reviews_answered_has_answer_ck")
        ),
        sa.CheckConstraint("kind IN ('review', 'audit', 'blind')", name=op.f("reviews_kind_ck")),
        sa.CheckConstraint("state <> 'open' OR deadline IS NOT NULL", name=op.f("reviews_open_has_deadline_ck")),
        sa.CheckConstraint(
            "state IN ('pending', 'open', 'answered', 'expired', 'cancelled')", name=op.f("reviews_state_ck")
        ),
        sa.CheckConstraint("(holder_id IS NULL) = (lease IS NULL)", name=op.f("reviews_holder_has_lease_ck")),
        sa.ForeignKeyConstraint(["assignee_id"], ["accounts.id"], name=op.f("reviews_assignee_id_fk")),
        sa.ForeignKeyConstraint(["decider_id"], ["accounts.id"], name=op.f("reviews_decider_id_fk")),
        sa.ForeignKeyConstraint(["holder_id"], ["accounts.id"], name=op.f("reviews_holder_id_fk")),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("reviews_job_id_fk"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("reviews_pk")),
    )
    op.create_index(
        "reviews_audits_waiting",
        "reviews",
        ["project", "rank"],
        unique=False,
        sqlite_where=sa.text("state = 'open' AND kind = 'audit'"),
        postgresql_where=sa.text("state = 'open' AND kind = 'audit'"),
    )
    op.create_index("reviews_by_project", "reviews", ["project", "kind", "job_id"], unique=False)
    op.create_index(
        "reviews_due",
        "reviews",
        ["deadline"],
        unique=False,
        sqlite_where=sa.text("state = 'open'"),
        postgresql_where=sa.text("state = 'open'"),
    )
    op.create_index(
        "reviews_expired",
        "reviews",
        ["project", "closed_at"],
        unique=False,
        sqlite_where=sa.text("state = 'expired'"),
        postgresql_where=sa.text("state = 'expired'"),
    )
    op.create_index(
        "reviews_held",
        "reviews",
        ["holder_id"],
        unique=False,
        sqlite_where=sa.text("state = 'open' AND holder_id IS NOT NULL"),
        postgresql_where=sa.text("state = 'open' AND holder_id IS NOT NULL"),
    )
    op.create_index("reviews_one_look_each", "reviews", ["job_id", "holder_id"], unique=True)
    op.create_index(
        "reviews_one_of_a_kind",
        "reviews",
        ["job_id", "kind"],
        unique=True,
        sqlite_where=sa.text("kind <> 'blind'"),
        postgresql_where=sa.text("kind <> 'blind'"),
    )
    op.create_index(
        "reviews_waiting",
        "reviews",
        ["project", "rank"],
        unique=False,
        sqlite_where=sa.text("state = 'open' AND kind <> 'audit'"),
        postgresql_where=sa.text("state = 'open' AND kind <> 'audit'"),
    )
    op.create_table(
        "review_answers",
        sa.Column("id", ID, nullable=False),
        sa.Column("review_id", ID, nullable=False),
        sa.Column("author_id", ID, nullable=False),
        sa.Column("objects", sa.JSON(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("found_error", sa.Boolean(), nullable=True),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["accounts.id"], name=op.f("review_answers_author_id_fk")),
        sa.ForeignKeyConstraint(
            ["review_id"], ["reviews.id"], name=op.f("review_answers_review_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("review_answers_pk")),
    )
    op.create_index("review_answers_by_author", "review_answers", ["author_id", "id"], unique=False)
    op.create_index("review_answers_by_review", "review_answers", ["review_id"], unique=False)

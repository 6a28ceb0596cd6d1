"""Reviews, audits, blind rounds and what people answered."""

from enum import StrEnum

from sqlalchemy import Boolean, CheckConstraint, Column, Double, ForeignKey, Index, Integer, Table, Text

from kenpin.store.tables.base import Id, Json, Time, metadata, one_of, partial_index
from kenpin.store.tables.core import accounts
from kenpin.store.tables.jobs import jobs


class Kind(StrEnum):
    REVIEW = "review"  # the policy doubts the model, and the caller waits
    AUDIT = "audit"  # drawn at random, to measure the result that stands
    BLIND = "blind"  # one of several answers drawn from nothing


class State(StrEnum):
    PENDING = "pending"  # an audit whose job other people have yet to decide
    OPEN = "open"
    ANSWERED = "answered"
    EXPIRED = "expired"
    CANCELLED = "cancelled"  # a blind round took a review's place, or an audit's image was found unusable


class Outcome(StrEnum):
    COLLECTING = "collecting"
    DISPUTED = "disputed"
    AGREED = "agreed"
    ADJUDICATED = "adjudicated"
    SINGLE = "single"  # only one person answered by the deadline
    EXPIRED = "expired"


# One look by one person.
reviews = Table(
    "reviews",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", ForeignKey(jobs.c.id, ondelete="CASCADE"), nullable=False),
    Column("project", Id, nullable=False),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("rank", Double, nullable=False),  # the lowest is served first
    Column("policy_version", Integer, nullable=False),
    Column("prior_revision", Integer),  # the revision shown and, in an audit, scored
    Column("decider_id", ForeignKey(accounts.c.id)),  # that revision's author, who may not audit it
    Column("assignee_id", ForeignKey(accounts.c.id)),  # the only one who may claim it
    Column("holder_id", ForeignKey(accounts.c.id)),  # who claimed it last, or answered it
    Column("lease", Text),
    Column("lease_expires_at", Time),
    Column("claimed_at", Time),
    Column("answer_id", Id),  # the answer that stands
    Column("opened_at", Time, nullable=False),
    Column("deadline", Time),
    Column("closed_at", Time),
    one_of("kind", Kind),
    one_of("state", State),
    CheckConstraint("(state = 'answered') = (answer_id IS NOT NULL)", name="answered_has_answer"),
    CheckConstraint("(holder_id IS NULL) = (lease IS NULL)", name="holder_has_lease"),
    CheckConstraint("state <> 'open' OR deadline IS NOT NULL", name="open_has_deadline"),
    Index("reviews_one_look_each", "job_id", "holder_id", unique=True),
    Index("reviews_by_project", "project", "kind", "job_id"),
    partial_index("reviews_one_of_a_kind", "job_id", "kind", where="kind <> 'blind'", unique=True),
    partial_index("reviews_waiting", "project", "rank", where="state = 'open' AND kind <> 'audit'"),
    partial_index("reviews_audits_waiting", "project", "rank", where="state = 'open' AND kind = 'audit'"),
    partial_index("reviews_held", "holder_id", where="state = 'open' AND holder_id IS NOT NULL"),
    partial_index("reviews_due", "deadline", where="state = 'open'"),
    partial_index("reviews_expired", "project", "closed_at", where="state = 'expired'"),
)

# Append-only. An answer that was undone stays here, but no review points to it.
answers = Table(
    "review_answers",
    metadata,
    Column("id", Id, primary_key=True),
    Column("review_id", ForeignKey("reviews.id", ondelete="CASCADE"), nullable=False),
    Column("author_id", ForeignKey(accounts.c.id), nullable=False),
    Column("objects", Json),  # [{label, box}]; null if the image is unusable
    Column("note", Text),
    Column("found_error", Boolean),  # in the revision shown; null if blind or unusable
    Column("seconds", Double, nullable=False),
    Column("created_at", Time, nullable=False),
    Index("review_answers_by_review", "review_id"),
    Index("review_answers_by_author", "author_id", "id"),
)

# That a person was handed a job.
sightings = Table(
    "review_sightings",
    metadata,
    Column("job_id", ForeignKey(jobs.c.id, ondelete="CASCADE"), primary_key=True),
    Column("account_id", ForeignKey(accounts.c.id), primary_key=True),
    Column("saw_result", Boolean, nullable=False),  # so they cannot answer it blind
    Column("skipped_until", Time),
    sqlite_with_rowid=False,
)

# The blind reviews of one job, and what came of them.
rounds = Table(
    "blind_rounds",
    metadata,
    Column("job_id", ForeignKey(jobs.c.id, ondelete="CASCADE"), primary_key=True),
    Column("project", Id, nullable=False),
    Column("sampled", Boolean, nullable=False),  # drawn as a second opinion, not sent by an administrator
    Column("outcome", Text, nullable=False),
    Column("revision", Integer),  # that records the outcome; null if the result stood, or the image is unusable
    Column("adjudicator_id", ForeignKey(accounts.c.id)),
    Column("deadline", Time),  # null once nothing waits for it
    Column("closed_at", Time),
    one_of("outcome", Outcome),
    CheckConstraint("(outcome = 'adjudicated') = (adjudicator_id IS NOT NULL)", name="adjudicator_is_named"),
    Index("blind_rounds_by_project", "project", "outcome", "job_id"),
    partial_index("blind_rounds_due", "deadline", where="deadline IS NOT NULL"),
)

"""Submitting an answer, and taking it back."""

from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, insert, or_, select

from kenpin.errors import ConflictError
from kenpin.review import blind, outcomes, queue
from kenpin.review.objects import has_error, tidied
from kenpin.review.outcomes import LockedJob
from kenpin.review.queue import Review
from kenpin.review.schemas import Receipt, Submission
from kenpin.store import projects, review_results
from kenpin.store.accounts import Account
from kenpin.store.ids import first_id_at, new_id, now
from kenpin.store.review_opening import lock_job
from kenpin.store.tables.jobs import Decider
from kenpin.store.tables.reviews import Kind, State, answers, reviews, rounds

UNDO_LASTS = timedelta(hours=1)

_INSERT = insert(answers)


def submit(connection: Connection, review_id: str, person: Account, sent: Submission) -> Receipt:
    job, review = _lock(connection, review_id, person)
    queue.require_lease(review, person, sent.lease)
    project = projects.get(connection, job.project)
    found = None if sent.unusable else tidied(connection, sent.objects or [], job, project, review.policy_version)
    objects = None if found is None else review_results.as_objects(found)
    if review.state == State.ANSWERED:
        if objects != connection.scalar(select(answers.c.objects).where(answers.c.id == review.answer_id)):
            raise ConflictError("This review has another answer already. Undo that one to change it.")
        return Receipt(id=review.id, job_id=job.id, answer_id=review.answer_id, repeated=True)

    moment, answer_id, error = now(), new_id(), None
    if found is not None and review.kind != Kind.BLIND:
        error = has_error(review_results.revision_of(connection, job.id, review.prior_revision), found)
    answer = {
        "objects": objects,
        "found_error": error,
        "note": sent.note,
        "seconds": (moment - review.claimed_at).total_seconds() if sent.seconds is None else sent.seconds,
        "created_at": moment,
    }
    connection.execute(_INSERT, answer | {"id": answer_id, "review_id": review.id, "author_id": person.id})
    queue.change(connection, review, state=State.ANSWERED, answer_id=answer_id, closed_at=moment)

    if review.kind == Kind.BLIND:
        blind.take_answer(connection, job, project, found, person.id, sent.note)
    elif review.kind == Kind.REVIEW or error is not False:
        decider = Decider.REVIEWER if review.kind == Kind.REVIEW else Decider.AUDITOR
        outcomes.decide(connection, job, project, found, decider, person.id, sent.note)
    return Receipt(id=review.id, job_id=job.id, answer_id=answer_id, repeated=False)


def undo(connection: Connection, review_id: str, person: Account) -> Review:
    """Hand a review back to the one who answered it, under a new lease. Their answer stays on record."""
    job, review = _lock(connection, review_id, person)
    last = connection.execute(
        select(answers)
        .join(reviews, (reviews.c.id == answers.c.review_id) & (reviews.c.answer_id == answers.c.id))
        .where(answers.c.author_id == person.id, answers.c.id >= first_id_at(now() - UNDO_LASTS))
        .order_by(answers.c.id.desc())
        .limit(1)
    ).first()
    if last is None or last.review_id != review.id:
        raise ConflictError("Only your last submission can be undone, within an hour.")

    if review.kind == Kind.BLIND:
        blind.reopen(connection, job, review)
    elif connection.scalar(select(rounds.c.job_id).where(rounds.c.job_id == job.id, _is_later_than(review))):
        raise ConflictError("It is too late to undo this answer: the job has been sent to other reviewers.")
    else:
        if review.kind == Kind.REVIEW:
            outcomes.postpone_audit(connection, job)
        if review.kind == Kind.REVIEW or last.found_error is not False:
            outcomes.restore(connection, job, review.prior_revision)
    held = {"lease": queue.new_lease(), "lease_expires_at": queue.lease_end(projects.get(connection, job.project))}
    return queue.change(connection, review, state=State.OPEN, answer_id=None, closed_at=None, claimed_at=now(), **held)


def _is_later_than(review: Review) -> ColumnElement[bool]:
    return or_(rounds.c.closed_at.is_(None), rounds.c.closed_at > review.closed_at)


def _lock(connection: Connection, review_id: str, person: Account) -> tuple[LockedJob, Review]:
    job = lock_job(connection, queue.get(connection, review_id, person).job_id)
    return job, queue.get(connection, review_id, person, lock=True)

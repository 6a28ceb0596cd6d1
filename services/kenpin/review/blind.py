"""From the blind answers to one job to its result: by agreement, or by an administrator's decision.

A second opinion, which the policy drew, never delays the caller, and changes a final result only to correct an error.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, Connection, Row, and_, func, select, update

from kenpin.errors import ConflictError, NotFoundError
from kenpin.review import outcomes
from kenpin.review.objects import has_error, tidied
from kenpin.review.outcomes import LockedJob
from kenpin.review.queue import Review
from kenpin.review.schemas import Verdict
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.detections import Detections
from kenpin.store import projects, review_results
from kenpin.store.accounts import Account
from kenpin.store.ids import now
from kenpin.store.projects import Project
from kenpin.store.review_opening import lock_job
from kenpin.store.tables.jobs import Decider, Status
from kenpin.store.tables.reviews import Kind, Outcome, State, reviews, rounds

if TYPE_CHECKING:
    from kenpin.stats.agreement import Consensus


def round_of(connection: Connection, job_id: str) -> Row[*tuple[Any, ...]]:
    found = connection.execute(select(rounds).where(rounds.c.job_id == job_id)).first()
    if found is None:
        raise NotFoundError(f"Job '{job_id}' was not sent out for blind answers.")
    return found


def answers_to(connection: Connection, job_id: str) -> Sequence[Row[*tuple[Any, ...]]]:
    blind = review_results.standing_answers.where(reviews.c.job_id == job_id, reviews.c.kind == Kind.BLIND)
    return connection.execute(blind.order_by(reviews.c.answer_id)).all()


def consensus_of(given: Sequence[Row[*tuple[Any, ...]]]) -> "Consensus | None":
    """Of the answers that found the image usable, if there are two. An annotator is named by their account's id."""
    from kenpin.stats.agreement import find_consensus

    usable = [
        (Answer(each.job_id, each.width, each.height, each.author_id), review_results.as_detections(each.objects))
        for each in given
        if each.objects is not None
    ]
    return find_consensus(Annotations.from_detections(usable)) if len(usable) > 1 else None


def take_answer(
    connection: Connection, job: LockedJob, project: Project, found: Detections | None, author_id: str, note: str | None
) -> None:
    """The first answer of a second opinion does for a waiting caller what a review would."""
    if job.status == Status.IN_REVIEW and found is not None and round_of(connection, job.id).sampled:
        outcomes.deliver(connection, job, project, found, Decider.REVIEWER, author_id, note)
        job = lock_job(connection, job.id)
    conclude_if_complete(connection, job, project)


def conclude_if_complete(connection: Connection, job: LockedJob, project: Project) -> None:
    if connection.scalar(select(reviews.c.id).where(_seats(job), reviews.c.state == State.OPEN).limit(1)):
        return
    given = answers_to(connection, job.id)
    consensus, usable = consensus_of(given), [each.objects is not None for each in given]
    if not given:
        if not _resume_review(connection, job):
            outcomes.stop_waiting(connection, job, project)
        _close(connection, job, Outcome.EXPIRED, None)
    elif len(given) == 1 or not any(usable):
        last = given[-1]
        found = review_results.as_detections(last.objects) if any(usable) else None
        revision = _settle(connection, job, project, found, last.author_id, last.note)
        _close(connection, job, Outcome.SINGLE if len(given) == 1 else Outcome.AGREED, revision)
    elif all(usable) and consensus and consensus.agreed:
        note = f"Blind answers agreed: {', '.join(each.author for each in given)}."
        revision = _settle(connection, job, project, consensus.fused, given[-1].author_id, note)
        _close(connection, job, Outcome.AGREED, revision)
    else:
        _change(connection, job, outcome=Outcome.DISPUTED)


def adjudicate(connection: Connection, job_id: str, person: Account, verdict: Verdict) -> None:
    job = lock_job(connection, job_id)
    person.require(job.project)
    if (outcome := round_of(connection, job_id).outcome) != Outcome.DISPUTED:
        raise ConflictError(f"The answers to this job are not in dispute: its blind round is '{outcome}'.")
    project = projects.get(connection, job.project)
    since = connection.execute(select(func.min(reviews.c.policy_version)).where(_seats(job))).scalar_one()
    found = None if verdict.unusable else tidied(connection, verdict.objects or [], job, project, since)
    revision = outcomes.decide(connection, job, project, found, Decider.ADJUDICATOR, person.id, verdict.note)
    _close(connection, job, Outcome.ADJUDICATED, revision, adjudicator_id=person.id)


def reopen(connection: Connection, job: LockedJob, seat: Review) -> None:
    """For an undo. It works alike whether the answers agreed or not, so it tells the reviewer nothing of the others."""
    blind_round = round_of(connection, job.id)
    outcome, has_failed = blind_round.outcome, job.status == Status.FAILED
    if outcome == Outcome.ADJUDICATED or (outcome != Outcome.COLLECTING and seat.deadline <= now()):
        raise ConflictError("It is too late to undo this answer: the job has been decided.")
    if outcome not in (Outcome.COLLECTING, Outcome.DISPUTED):
        outcomes.postpone_audit(connection, job)
    stands_alone = blind_round.sampled and outcomes.author_of(connection, job, job.revision) == seat.holder_id
    if stands_alone or has_failed or blind_round.revision is not None:
        outcomes.restore(connection, job, 1 if blind_round.sampled else job.revision - (not has_failed))
    _change(connection, job, outcome=Outcome.COLLECTING, revision=None, closed_at=None, deadline=seat.deadline)


def _resume_review(connection: Connection, job: LockedJob) -> bool:
    """A round that is stopped early gives way to the review that it replaced, while that has time left."""
    replaced = (reviews.c.job_id == job.id) & (reviews.c.kind == Kind.REVIEW) & (reviews.c.state == State.CANCELLED)
    resumed = update(reviews).where(replaced, reviews.c.deadline > now()).values(state=State.OPEN, closed_at=None)
    return job.status == Status.IN_REVIEW and connection.execute(resumed).rowcount > 0


def _settle(
    connection: Connection, job: LockedJob, project: Project, found: Detections | None, author_id: str, note: str | None
) -> int | None:
    """The revision that the answers gave, if any."""
    is_check = job.status == Status.DONE and round_of(connection, job.id).sampled
    standing = review_results.revision_of(connection, job.id, job.revision)
    if is_check and found is not None and not has_error(standing, found):
        outcomes.stop_waiting(connection, job, project)
        return None
    return outcomes.decide(connection, job, project, found, Decider.REVIEWER, author_id, note)


def _seats(job: LockedJob) -> ColumnElement[bool]:
    return and_(reviews.c.job_id == job.id, reviews.c.kind == Kind.BLIND)


def _close(connection: Connection, job: LockedJob, outcome: Outcome, revision: int | None, **more: str) -> None:
    _change(connection, job, outcome=outcome, revision=revision, deadline=None, closed_at=now(), **more)


def _change(connection: Connection, job: LockedJob, **columns: object) -> None:
    connection.execute(update(rounds).where(rounds.c.job_id == job.id).values(columns))

"""Freezing what reviewers agreed on, or an administrator decided, as a test set."""

from typing import Any

from sqlalchemy import Connection, Row, select

from kenpin.errors import ConflictError
from kenpin.reports.text import counted
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.detections import Detections
from kenpin.stats.agreement import find_consensus
from kenpin.store import dataset_contents, intake, labellings, projects, review_sets
from kenpin.store.labellings import STATE, Labelling
from kenpin.store.review_results import revision_of, standing_answers
from kenpin.store.tables.core import accounts
from kenpin.store.tables.jobs import jobs
from kenpin.store.tables.reviews import Kind, Outcome, answers, reviews, rounds
from kenpin.tasks.runs import Work

_SETTLED = STATE.in_([Outcome.AGREED, Outcome.ADJUDICATED])


def run(work: Work) -> dict[str, Any]:
    assert work.run.subject
    files = work.backend.files
    with work.backend.db.read() as connection:
        labelling = labellings.get(connection, work.run.subject)
        settled = _settled(connection, labelling)
        photos = labelling.photos
        if photos.why_not_ready or len(settled) != photos.agreed + photos.adjudicated:
            raise ConflictError("A reviewer has taken an answer back. Freeze it again when all photos are settled.")
        found = Annotations.from_detections(
            (
                Answer(job.filename or job.id, job.width, job.height, image_id=job.id),
                _labels(connection, labelling, job),
            )
            for job in work.track("Reading the labels", settled)
        )
        labelled_by = _labelled_by(connection, labelling, settled)
    left_out = {
        "Photos left out as unusable": photos.unusable,
        "Photos left out for too few answers": photos.unanswered,
    }
    dataset = dataset_contents.create(
        work.backend,
        work.run.id,
        labelling.project,
        labelling.name,
        found,
        lambda answer: files.get(intake.image_key(str(answer.image_id))),
        labelled_by=labelled_by,
        author_id=work.run.author_id,
        frozen=True,
        notices=[f"{what}: {count:,} of {photos.total:,}." for what, count in left_out.items() if count],
        track=work.track,
    )
    return {"dataset_id": dataset.id, "photos": photos}


def _settled(connection: Connection, labelling: Labelling) -> list[Row[Any]]:
    return list(
        connection.execute(
            select(*jobs.c["id", "filename", "width", "height"], rounds.c.revision.label("settled"), accounts.c.name)
            .select_from(jobs.join(rounds).outerjoin(accounts, accounts.c.id == rounds.c.adjudicator_id))
            .where(jobs.c.batch_id == labelling.batch_id, _SETTLED)
            .order_by(jobs.c.id)
        )
    )


def _labels(connection: Connection, labelling: Labelling, job: Row[Any]) -> Detections:
    """What the round settled on: a later revision may be by somebody who was not blind."""
    if job.settled is not None:
        return revision_of(connection, job.id, job.settled)
    # Second opinions that upheld the job's result made no revision.
    project = projects.get(connection, labelling.project)
    return find_consensus(review_sets.blind_answers(connection, project, jobs.c.id == job.id)).fused


def _labelled_by(connection: Connection, labelling: Labelling, settled: list[Row[Any]]) -> str:
    blind = standing_answers.join(rounds, rounds.c.job_id == jobs.c.id).where(
        jobs.c.batch_id == labelling.batch_id, reviews.c.kind == Kind.BLIND, answers.c.objects.is_not(None), _SETTLED
    )
    reviewers = sorted(connection.scalars(blind.with_only_columns(accounts.c.name).distinct()))
    adjudicators = [job.name for job in settled if job.name]
    words = f"{', '.join(reviewers)}, blind; agreed on {counted(len(settled) - len(adjudicators), 'photo')}"
    if adjudicators:
        words += f"; {len(adjudicators):,} adjudicated by {', '.join(sorted(set(adjudicators)))}"
    return words

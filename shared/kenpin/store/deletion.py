"""Deleting jobs, with all that shows their photos."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, select, update

from kenpin.errors import ConflictError
from kenpin.store import batches, datasets, revisions, runs, trash
from kenpin.store.backend import Backend
from kenpin.store.database import announce
from kenpin.store.files import Files
from kenpin.store.ids import time_of
from kenpin.store.intake import image_key
from kenpin.store.review_opening import lock_job
from kenpin.store.tables.datasets import datasets as dataset_rows
from kenpin.store.tables.jobs import jobs
from kenpin.store.tables.labellings import labellings
from kenpin.store.tables.reviews import State, reviews, rounds
from kenpin.store.tables.runs import runs as run_rows

_REPORT = "report.html"


def delete_job(backend: Backend, job_id: str) -> None:
    """As if it had never been sent: it leaves the counts and its batch."""
    with backend.db.write() as connection:
        job = lock_job(connection, job_id)
        for what, needs in uses_by_runs(connection, job.project).items():
            if connection.scalar(select(jobs.c.id).where(jobs.c.id == job_id, needs)):
                raise ConflictError(f"{what} is using this job's photo. Wait for it, or cancel it.")
        _refuse_if_in_test_set(connection, backend.files, job)
        revisions.withdraw(connection, job_id)
        remove(connection, backend.files, job.project, [job_id])
        if job.batch_id:
            batches.finish_if_settled(connection, job.batch_id)
        announce(connection, job_id)
    trash.empty(backend)


def uses_by_runs(connection: Connection, project: str) -> dict[str, ColumnElement[bool]]:
    """For each unfinished run that reads the photos of jobs, its name and the condition that a job is among them."""
    uses: dict[str, ColumnElement[bool]] = {}
    for run in connection.execute(
        select(run_rows).where(run_rows.c.finished_at.is_(None), run_rows.c.project == project)
    ):
        if run.kind == "training" and run.parameters["reviewed"]:
            answered = exists().where(reviews.c.job_id == jobs.c.id, reviews.c.state == State.ANSWERED)
            uses[f"Training {run.id}"] = answered & ~jobs.c.labelling
        elif run.kind == "agreement" and not run.parameters["dataset_ids"]:
            uses[f"The measurement of agreement {run.id}"] = exists().where(rounds.c.job_id == jobs.c.id)
        elif run.kind == "labelled_set":
            in_its_batch = exists().where(labellings.c.id == run.subject, labellings.c.batch_id == jobs.c.batch_id)
            uses[f"Run {run.id}, which freezes a test set,"] = in_its_batch
    return uses


def remove(connection: Connection, files: Files, project: str, job_ids: Sequence[str]) -> None:
    """The jobs' results, reviews and events go with their rows. The caller empties the trash after the commit."""
    if answered_blind := connection.scalars(select(rounds.c.job_id).where(rounds.c.job_id.in_(job_ids))).all():
        _remove_reports_that_show(connection, files, project, answered_blind)
    connection.execute(delete(jobs).where(jobs.c.id.in_(job_ids)))
    trash.discard(connection, map(image_key, job_ids))


def _remove_reports_that_show(connection: Connection, files: Files, project: str, job_ids: Sequence[str]) -> None:
    """A report of agreement holds the most disputed photos, each under its job's id. Its figures stay with the run."""
    later = select(run_rows.c.id, run_rows.c.files).where(
        run_rows.c.project == project, run_rows.c.kind == "agreement", run_rows.c.finished_at > time_of(min(job_ids))
    )
    for run_id, names in connection.execute(later).all():
        key = runs.file_key(run_id, _REPORT)
        report = files.get(key) if _REPORT in names and files.exists(key) else b""
        if any(job_id.encode() in report for job_id in job_ids):
            others = [name for name in names if name != _REPORT]
            connection.execute(update(run_rows).where(run_rows.c.id == run_id).values(files=others))
            trash.discard(connection, [key])


def _refuse_if_in_test_set(connection: Connection, files: Files, job: Row[Any]) -> None:
    made = select(dataset_rows.c.id).join(labellings, labellings.c.run_id == dataset_rows.c.id)
    if job.batch_id and (dataset_id := connection.scalar(made.where(labellings.c.batch_id == job.batch_id))):
        test_set = datasets.get(connection, dataset_id)
        if job.sha256 in datasets.photo_digests(files, test_set):
            raise ConflictError(f"This job's photo is in the test set '{test_set.name}', which is frozen.")

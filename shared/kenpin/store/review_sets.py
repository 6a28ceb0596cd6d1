"""People's answers as data: for export, training and agreement.

An image is named `JOB/FILE`, and its `image_id` is its job's id. `conditions` are on the table of jobs.
"""

import math
from collections import defaultdict
from pathlib import PureWindowsPath
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, select

from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.detections import DetectionRecord, Detections
from kenpin.store.projects import Project
from kenpin.store.review_results import as_detections, standing_answers
from kenpin.store.tables.core import accounts
from kenpin.store.tables.jobs import Decider, Status, detections, jobs, revisions
from kenpin.store.tables.reviews import Kind, Outcome, answers, reviews, rounds


def reviewed_images(connection: Connection, project: Project, *conditions: ColumnElement[bool]) -> Annotations:
    """People's last word on each image. Empty ones are kept; unusable and unreviewed ones are left out."""
    wanted = jobs.c.id.in_(select(reviews.c.job_id).where(reviews.c.project == project.name))
    newest = (revisions.c.job_id == jobs.c.id) & (revisions.c.number == jobs.c.revision)
    decided = connection.execute(
        select(jobs.c.id.label("job_id"), *jobs.c["filename", "width", "height"], accounts.c.name.label("author"))
        .add_columns(revisions.c.created_at, *detections.c["label", "x1", "y1", "x2", "y2"])
        .select_from(jobs)
        .join(revisions, newest)
        .join(accounts, accounts.c.id == revisions.c.author_id)
        .outerjoin(detections)
        .where(wanted, jobs.c.status == Status.DONE, revisions.c.decided_by != Decider.MODEL, *conditions)
        .order_by(jobs.c.id, detections.c.position)
    )
    last: dict[str, Row[*tuple[Any, ...]]] = {}
    records: defaultdict[str, list[DetectionRecord]] = defaultdict(list)
    for row in decided:
        last[row.job_id] = row
        if row.label is not None:
            records[row.job_id].append({"label": row.label, "confidence": math.nan, "box": list(row[-4:])})
    found = {job_id: (_answer(row), Detections.from_records(records[job_id])) for job_id, row in last.items()}

    # A check that found no error adds no revision, but a person has seen the image and may have tightened boxes.
    upheld = select(rounds.c.job_id).where(
        rounds.c.project == project.name,
        rounds.c.outcome.in_([Outcome.AGREED, Outcome.SINGLE]),
        rounds.c.revision.is_(None),
    )
    confirming = _usable(project, Kind.AUDIT, Kind.BLIND).where(~answers.c.found_error | reviews.c.job_id.in_(upheld))
    for row in connection.execute(confirming.where(jobs.c.status == Status.DONE, *conditions).order_by(answers.c.id)):
        if row.job_id not in last or row.created_at > last[row.job_id].created_at:
            found[row.job_id] = _answer(row), as_detections(row.objects)
    return Annotations.from_detections((found[job_id] for job_id in sorted(found)), project.labels)


def blind_answers(connection: Connection, project: Project, *conditions: ColumnElement[bool]) -> Annotations:
    """Every blind answer that found its image usable, under its author's name."""
    rows = connection.execute(_usable(project, Kind.BLIND).where(*conditions).order_by(reviews.c.job_id, answers.c.id))
    return Annotations.from_detections(((_answer(row), as_detections(row.objects)) for row in rows), project.labels)


def _usable(project: Project, *kinds: Kind) -> Select[*tuple[Any, ...]]:
    of_kind = standing_answers.where(reviews.c.project == project.name, reviews.c.kind.in_(kinds))
    return of_kind.where(answers.c.objects.is_not(None))


def _answer(row: Row[*tuple[Any, ...]]) -> Answer:
    name = PureWindowsPath(row.filename or "").name or row.job_id
    return Answer(f"{row.job_id}/{name}", row.width, row.height, row.author, image_id=row.job_id)

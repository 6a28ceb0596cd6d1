"""Reading what people answered."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from sqlalchemy import Connection, bindparam, select

from kenpin.shapes.detections import Detections
from kenpin.store.tables.core import accounts
from kenpin.store.tables.jobs import detections, jobs
from kenpin.store.tables.reviews import answers, reviews


class StoredObject(TypedDict):
    label: str
    box: list[float]


# Every answer that was not undone, with its review, image and author.
standing_answers = (
    select(
        *answers.c["author_id", "objects", "note", "found_error", "seconds", "created_at"],
        *reviews.c["job_id", "kind", "prior_revision"],
        *jobs.c["filename", "width", "height"],
        accounts.c.name.label("author"),
    )
    .select_from(reviews)
    .join(answers, answers.c.id == reviews.c.answer_id)
    .join(jobs, jobs.c.id == reviews.c.job_id)
    .join(accounts, accounts.c.id == answers.c.author_id)
)

_REVISION = (
    select(*detections.c["label", "confidence", "x1", "y1", "x2", "y2"])
    .where(detections.c.job_id == bindparam("job"), detections.c.revision == bindparam("number"))
    .order_by(detections.c.position)
)


def revision_of(connection: Connection, job_id: str, number: int) -> Detections:
    rows = connection.execute(_REVISION, {"job": job_id, "number": number})
    return Detections.from_records(
        [
            {"label": label, "confidence": math.nan if score is None else score, "box": box}
            for label, score, *box in rows
        ]
    )


def as_objects(found: Detections) -> list[StoredObject]:
    return [{"label": record["label"], "box": record["box"]} for record in found.records()]


def as_detections(objects: Sequence[StoredObject]) -> Detections:
    return Detections.from_records([{"confidence": np.nan, **each} for each in objects])

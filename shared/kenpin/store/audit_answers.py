"""The boxes of drawn jobs: the model's, the delivered ones, and those that people answered."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from kenpin.shapes.detections import Detections
from kenpin.store.review_results import as_detections
from kenpin.store.tables.base import constant
from kenpin.store.tables.jobs import Decider, detections, jobs, predictions, revisions
from kenpin.store.tables.reviews import Kind, answers, reviews

_AT_ONCE = 1000

is_audit = reviews.c.kind == constant(Kind.AUDIT)
# Each drawn job, by its audit.
audits = (
    select(*reviews.c["job_id", "state", "answer_id", "prior_revision"], jobs.c.status, predictions.c.doubt)
    .select_from(reviews)
    .join(jobs, jobs.c.id == reviews.c.job_id)
    .join(predictions, predictions.c.job_id == reviews.c.job_id)
    .where(is_audit)
)


@dataclass(frozen=True, slots=True)
class Looks:
    model: Detections
    delivered: Detections | None  # the result that stood before the audit
    by_person: bool
    audit: Detections | None

    @property
    def answer(self) -> Detections | None:
        """What the model is scored against: the last word of a person."""
        return self.delivered if self.audit is None and self.by_person else self.audit


def looks_of(connection: Connection, rows: Sequence[Row[Any]]) -> Iterator[Looks]:
    """For each of these rows of `audits`."""
    for first in range(0, len(rows), _AT_ONCE):
        some = rows[first : first + _AT_ONCE]
        job_ids = [row.job_id for row in some]
        boxes: dict[tuple[str, int], list[Sequence[Any]]] = defaultdict(list)
        for job_id, number, _, *box in connection.execute(select(detections).where(detections.c.job_id.in_(job_ids))):
            boxes[job_id, number].append(box)
        decided = select(revisions.c.job_id, revisions.c.number).where(revisions.c.decided_by != Decider.MODEL)
        by_people = {tuple(row) for row in connection.execute(decided.where(revisions.c.job_id.in_(job_ids)))}
        given = select(answers.c.id, answers.c.objects).where(answers.c.id.in_([row.answer_id for row in some]))
        objects = {answer_id: drawn for answer_id, drawn in connection.execute(given) if drawn is not None}
        for row in some:
            prior = row.job_id, row.prior_revision
            yield Looks(
                _columns(boxes[row.job_id, 1]),
                _columns(boxes[prior]) if row.prior_revision else None,
                prior in by_people,
                as_detections(objects[row.answer_id]) if row.answer_id in objects else None,
            )


def _columns(rows: list[Sequence[Any]]) -> Detections:
    numbers = np.array([row[1:] for row in rows], np.float64).reshape(-1, 5)
    return Detections(numbers[:, 1:], np.array([row[0] for row in rows], dtype=object), numbers[:, 0])

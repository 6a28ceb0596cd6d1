"""What a reviewer is shown."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, select

from kenpin.review.queue import Review
from kenpin.review.schemas import Renewal, Task
from kenpin.shapes.boxes import box_iou
from kenpin.shapes.detections import Detections
from kenpin.stats.routing import Policy
from kenpin.store import candidates, review_results
from kenpin.store.ids import now
from kenpin.store.projects import Project
from kenpin.store.tables.jobs import jobs, predictions
from kenpin.store.tables.reviews import Kind, answers

_NEAR_MISS_SHARE = 0.25  # of the score that it takes to be reported
_NEAR_MISSES_SHOWN = 50

_JOB = (
    select(
        *jobs.c["width", "height", "reference", "source", "expected_counts"], *predictions.c["reasons", "candidates"]
    )
    .join(predictions)
    .where(jobs.c.id == bindparam("job"))
)
_OWN_ANSWER = (
    select(answers.c.objects, answers.c.note, answers.c.objects.is_(None).label("unusable"))
    .where(answers.c.review_id == bindparam("review"))
    .where(answers.c.author_id.concat("") == bindparam("me"))  # keeps the planner off the author's long index
    .order_by(answers.c.id.desc())
)


def task_of(connection: Connection, review: Review, project: Project) -> Task:
    job = connection.execute(_JOB, {"job": review.job_id}).one()
    undone = connection.execute(_OWN_ANSWER, {"review": review.id, "me": review.holder_id}).first()
    task: dict[str, Any] = {
        "blind": review.kind == Kind.BLIND,
        "image_url": f"/v1/reviews/{review.id}/image",
        "labels": project.labels,
        "guidelines": project.policy.guidelines,
        "answer": undone and undone._asdict(),
        **{name: getattr(job, name) for name in ("width", "height", "reference", "source")},
    }
    if review.kind != Kind.BLIND:
        shown = review_results.revision_of(connection, review.job_id, review.prior_revision)
        task |= {
            "reasons": job.reasons if review.kind == Kind.REVIEW else [],
            "proposals": _proposals(shown, project.policy),
            "near_misses": _near_misses(candidates.unpack(job.candidates), shown, project).records(),
            "expected_counts": job.expected_counts,
            "labels": list(dict.fromkeys([*project.labels, *shown.labels])),
        }
    return Task.model_validate(review._asdict() | renewal_of(review).model_dump() | task)


def renewal_of(review: Review) -> Renewal:
    left = (review.lease_expires_at - now()).total_seconds()
    return Renewal(lease_expires_at=review.lease_expires_at, lease_seconds=max(left, 0))


def _proposals(shown: Detections, policy: Policy) -> list[Mapping[str, object]]:
    doubtful = (shown.scores < policy.thresholds("review_below", shown)).tolist()
    return [
        {**record, "confidence": None if np.isnan(record["confidence"]) else record["confidence"], "doubtful": flag}
        for record, flag in zip(shown.records(), doubtful, strict=True)
    ]


def _near_misses(seen: Detections, shown: Detections, project: Project) -> Detections:
    usable = np.isin(seen.labels, project.labels)
    seen = seen[usable & (seen.scores >= _NEAR_MISS_SHARE * project.policy.thresholds("confidence", seen))]
    seen = seen[box_iou(seen.boxes[:, None], shown.boxes).max(axis=1, initial=0) < 0.5]
    return seen[np.argsort(-seen.scores, kind="stable")[:_NEAR_MISSES_SHOWN]]

"""The objects that a person drew: making them well formed, and comparing them with what was shown."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from kenpin.errors import KenpinError
from kenpin.review.schemas import DrawnObject
from kenpin.shapes.boxes import clip_boxes
from kenpin.shapes.detections import Detections
from kenpin.stats.names import label_key
from kenpin.stats.routing import Policy
from kenpin.store.projects import Project
from kenpin.store.tables.core import models, policies
from kenpin.store.tables.jobs import detections, predictions


def tidied(
    connection: Connection, objects: Sequence[DrawnObject], job: Row[Any], project: Project, since: int
) -> Detections:
    """With ordered corners, inside the image. A label is good if any policy from version `since` on has had it."""
    labels = [each.label for each in objects]
    if odd := set(labels).difference(project.labels):
        spelling = {label_key(label): label for label in project.labels}
        labels = [spelling.get(label_key(label), label) if label in odd else label for label in labels]
    if (retired := set(labels).difference(project.labels)) and (
        unknown := retired - _former_labels(connection, job.id, project, since)
    ):
        raise KenpinError(f"'{min(unknown)}' is not a label of project '{project.name}'.")
    corners = np.array([each.box for each in objects], np.float64).reshape(-1, 2, 2)
    boxes = clip_boxes(np.sort(corners, axis=1).reshape(-1, 4), job.width, job.height)
    for index in np.flatnonzero((boxes[:, 2:] <= boxes[:, :2]).any(axis=1)):
        raise KenpinError(
            f"objects.{index}: the box of '{labels[index]}' has no area inside the {job.width} x {job.height} image."
        )
    return Detections(boxes, np.array(labels, dtype=object), np.full(len(labels), np.nan))


def has_error(shown: Detections, answer: Detections) -> bool:
    """Whether an evaluation against the answer would find a false or a missed object."""
    from kenpin.stats.evaluation.matcher import Boxes, match

    if len(shown) != len(answer):
        return True
    _, label = np.unique(np.concatenate([answer.labels, shown.labels]), return_inverse=True)
    image, count = np.zeros(len(shown), np.int64), len(shown)
    truth, found = Boxes(image, label[:count], answer.boxes), Boxes(image, label[count:], shown.boxes)
    return bool((match(truth, found, np.nan_to_num(shown.scores, nan=1)).truth_row < 0).any())


def _former_labels(connection: Connection, job_id: str, project: Project, since: int) -> set[str]:
    then = connection.scalar(select(models.c.labels).join(predictions).where(predictions.c.job_id == job_id))
    versions = select(policies.c.rules).where(policies.c.project == project.name, policies.c.version >= since)
    labels = set(connection.scalars(select(detections.c.label).where(detections.c.job_id == job_id)))
    for policy in map(Policy.model_validate, connection.scalars(versions)):
        labels.update(policy.extra_labels, [*then, *project.model.labels] if policy.labels is None else policy.labels)
    return labels

"""The photos that the model has answered since a bookmark."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from sqlalchemy import Connection, bindparam, func, select

from kenpin.stats.quality.certification import result_rules
from kenpin.stats.quality.drift import Photo
from kenpin.store import projects
from kenpin.store.ids import time_of
from kenpin.store.tables.base import constant
from kenpin.store.tables.jobs import Status, detections, jobs, predictions, revisions
from kenpin.store.tables.quality import NO_SOURCE

AT_ONCE = 3000

_lane, _after = jobs.c.bulk == bindparam("bulk"), jobs.c.id > bindparam("after")
_first = select(func.min(jobs.c.id)).where(_lane)
_QUEUED = _first.where(jobs.c.status == constant(Status.QUEUED))
_RUNNING = select(jobs.c.id).where(
    jobs.c.status != constant(Status.DONE), jobs.c.status == constant(Status.RUNNING), _lane
)
_NEXT = select(jobs.c.id).where(_after).order_by(jobs.c.id).limit(AT_ONCE)
_PHOTOS = (
    select(*jobs.c["id", "project", "source"], *predictions.c["brightness", "sharpness", "model_id"])
    .add_columns(revisions.c.policy_version, predictions.c.audit_draw < predictions.c.audit_probability)
    .join(predictions, predictions.c.job_id == jobs.c.id)
    .join(revisions, (revisions.c.job_id == jobs.c.id) & (revisions.c.number == 1))
    .where(_after, jobs.c.id <= bindparam("last"), _lane, ~jobs.c.labelling)
    .order_by(jobs.c.id)
)
_FOUND = select(*detections.c["job_id", "label", "confidence"]).where(
    detections.c.job_id > bindparam("after"), detections.c.job_id <= bindparam("last"), detections.c.revision == 1
)


@dataclass(frozen=True, slots=True)
class Arrival:
    photo: Photo
    setting: str  # the model and rules that answered it. Results under different settings cannot be compared.
    drawn: bool


def last_answered(connection: Connection, bulk: bool, after: str) -> str | None:
    """The id up to which nothing of a lane waits for the model. Bulk photos are a lane: single ones overtake them."""
    job_ids = connection.scalars(_NEXT, {"after": after}).all()
    if not job_ids:
        return None
    waiting = [connection.scalar(_QUEUED, {"bulk": bulk}), *connection.scalars(_RUNNING, {"bulk": bulk})]
    frontier = min(filter(None, waiting), default=None)
    return max((job_id for job_id in job_ids if frontier is None or job_id < frontier), default=None)


def between(connection: Connection, bulk: bool, after: str, last: str) -> dict[tuple[str, str], list[Arrival]]:
    """By project and source."""

    @cache
    def rules(project: str, version: int) -> str:
        return repr(result_rules(projects.policy_at(connection, project, version)))

    stretch = {"bulk": bulk, "after": after, "last": last}
    rows = connection.execute(_PHOTOS, stretch).all()
    labels, scores = defaultdict(list), defaultdict[str, float](float)
    for job_id, label, confidence in connection.execute(_FOUND, stretch) if rows else ():
        labels[job_id].append(label)
        scores[job_id] += confidence
    arrivals = defaultdict(list)
    for job_id, project, source, brightness, sharpness, model_id, version, drawn in rows:
        found = labels[job_id]
        score = scores[job_id] / len(found) if found else None
        photo = Photo(job_id, time_of(job_id).timestamp(), brightness, sharpness, sorted(set(found)), len(found), score)
        arrivals[project, source or NO_SOURCE].append(Arrival(photo, model_id + rules(project, version), drawn))
    return arrivals

"""Accepting a photo as a job."""

import hashlib
from dataclasses import dataclass, replace

import structlog
from sqlalchemy import Connection, bindparam, func, insert, select
from sqlalchemy.exc import IntegrityError

from kenpin.errors import BusyError, ConflictError, KenpinError, LimitError
from kenpin.store import projects
from kenpin.store.backend import Backend
from kenpin.store.database import ring
from kenpin.store.ids import new_id, time_of
from kenpin.store.signals import Queue
from kenpin.store.tables import core
from kenpin.store.tables.base import constant
from kenpin.store.tables.jobs import Status, jobs
from kenpin.vision.images import probe

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Order:
    """What the caller says about a photo."""

    project: str = projects.DEFAULT
    reference: str | None = None
    source: str | None = None
    expected_counts: dict[str, int] | None = None
    filename: str | None = None
    idempotency_key: str | None = None
    batch_id: str | None = None
    bulk: bool = False
    labelling: bool = False


_INSERT = insert(jobs)
_waiting = select(func.count()).where(jobs.c.status == constant(Status.QUEUED), jobs.c.bulk == bindparam("bulk"))
# No row if there is no such project.
_DEPTH = select(_waiting.scalar_subquery()).where(core.projects.c.name == bindparam("project"))
_BY_KEY = select(jobs).where(jobs.c.project == bindparam("project"), jobs.c.idempotency_key == bindparam("key"))


def image_key(job_id: str) -> str:
    return f"images/{time_of(job_id):%Y-%m-%d/%H}/{job_id}"


def accept(backend: Backend, image: bytes, order: Order) -> tuple[str, bool]:
    """The job's id, once image and row are durable, and whether it is new: a repeated idempotency key is not."""
    settings = backend.settings
    if len(image) > settings.max_image_bytes:
        raise LimitError(f"The image has {len(image):,} bytes; the limit is {settings.max_image_bytes / 1e6:g} MB.")
    info = probe(image, settings.max_image_pixels)
    sha256 = hashlib.sha256(image).hexdigest()
    with backend.db.read() as connection:
        # A batch has asked once for its whole call.
        waiting = 0 if order.batch_id else connection.scalar(_DEPTH, {"bulk": order.bulk, "project": order.project})
        if waiting is None or order.expected_counts:
            order = _with_known_labels(order, projects.get(connection, order.project))
        if earlier := _earlier_job(connection, order, sha256):
            return earlier, False
        if (waiting or 0) >= settings.max_queued_jobs:
            raise BusyError(f"The queue is full: {settings.max_queued_jobs:,} jobs are waiting.", retry_after=5)

    backend.files.require_room()
    job_id = new_id()
    backend.files.put(image_key(job_id), image)
    row = {"id": job_id, "status": Status.QUEUED, "attempts": 0, "sha256": sha256, "created_at": time_of(job_id)}
    row |= {"width": info.width, "height": info.height, "media_type": info.media_type}
    row["request_id"] = structlog.contextvars.get_contextvars().get("request_id")
    try:
        with backend.db.write() as connection:
            connection.execute(_INSERT, row | vars(order))
            ring(connection, Queue.INFERENCE)
    except IntegrityError:  # The same key arrived twice at once.
        backend.files.delete(image_key(job_id))
        with backend.db.read() as connection:
            if earlier := _earlier_job(connection, order, sha256):
                return earlier, False
        raise
    log.info("job accepted", job_id=job_id, project=order.project)
    return job_id, True


def _with_known_labels(order: Order, project: projects.Project) -> Order:
    """A misspelt label would send every job to review, so it is refused. Letter case is forgiven."""
    if not order.expected_counts:
        return order
    known = {label.casefold(): label for label in project.labels} | {label: label for label in project.labels}
    counts: dict[str, int] = {}
    for written, count in order.expected_counts.items():
        label = known.get(written) or known.get(written.strip().casefold())
        if label is None:
            raise KenpinError(f"expected_counts names '{written}', which is not a label of project '{project.name}'.")
        if label in counts:
            raise KenpinError(f"expected_counts names '{label}' twice.")
        counts[label] = count
    return replace(order, expected_counts=counts)


def _earlier_job(connection: Connection, order: Order, sha256: str) -> str | None:
    if order.idempotency_key is None:
        return None
    job = connection.execute(_BY_KEY, {"project": order.project, "key": order.idempotency_key}).first()
    if job is None:
        return None
    sent = (sha256, order.reference, order.source, order.expected_counts)
    if (job.sha256, job.reference, job.source, job.expected_counts) != sent:
        raise ConflictError(f"This Idempotency-Key was used for job {job.id}, which has another image or other fields.")
    return str(job.id)

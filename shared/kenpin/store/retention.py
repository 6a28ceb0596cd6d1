"""Deleting the jobs that are older than their project keeps. Any number of processes may do so at once.

The running totals keep what the deleted jobs counted.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, delete, exists, or_, select, update

from kenpin.store import deletion, trash
from kenpin.store.backend import Backend
from kenpin.store.files import Files
from kenpin.store.ids import first_id_at
from kenpin.store.tables.batches import batches
from kenpin.store.tables.core import projects
from kenpin.store.tables.events import DeliveryState, deliveries, events
from kenpin.store.tables.jobs import Status, jobs
from kenpin.store.tables.labellings import labellings
from kenpin.store.tables.retention import retention
from kenpin.store.tables.reviews import Outcome, State, reviews, rounds

GRACE = timedelta(hours=1)  # in which a mistyped setting can be put right
JOBS_AT_ONCE = 100

_SPARED = or_(
    jobs.c.status.not_in([Status.DONE, Status.FAILED]),
    exists().where(reviews.c.job_id == jobs.c.id, reviews.c.state.in_([State.OPEN, State.PENDING])),
    exists().where(rounds.c.job_id == jobs.c.id, rounds.c.outcome.in_([Outcome.COLLECTING, Outcome.DISPUTED])),
    exists().where(labellings.c.batch_id == jobs.c.batch_id),
    # Its event will tell how many jobs it had.
    exists().where(batches.c.id == jobs.c.batch_id, batches.c.closed_at.is_not(None), batches.c.finished_at.is_(None)),
    exists().where(
        events.c.job_id == jobs.c.id,
        exists().where(deliveries.c.event_id == events.c.id, deliveries.c.state != DeliveryState.DELIVERED),
    ),
)


def sweep(backend: Backend, moment: datetime) -> Iterator[int]:
    """Go once through the old jobs. After each short transaction, tell how many it deleted."""
    with backend.db.read() as connection:
        names = connection.scalars(select(retention.c.project).where(retention.c.days.is_not(None))).all()
    for name in names:
        yield from _sweep_project(backend, name, moment)


def _sweep_project(backend: Backend, project: str, moment: datetime) -> Iterator[int]:
    after = ""
    while True:
        with backend.db.write() as connection:
            if (limit := _limit(connection, project, moment)) is None:
                return
            old = select(jobs.c.id).where(jobs.c.project == project, jobs.c.id > after, jobs.c.id < first_id_at(limit))
            # Locked before they are judged, so that no review opens in between.
            some = connection.scalars(old.order_by(jobs.c.id).limit(JOBS_AT_ONCE).with_for_update(skip_locked=True))
            if not (job_ids := some.all()):
                _delete_empty_batches(connection, project, limit)
                return
            deleted = _delete(connection, backend.files, project, job_ids, limit)
        trash.empty(backend)
        after = job_ids[-1]
        yield deleted


def _limit(connection: Connection, project: str, moment: datetime) -> datetime | None:
    """The start of the oldest day that is kept. Whole days go, so a day's figures are either complete or absent."""
    setting = connection.execute(
        select(retention.c.days, projects.c.time_zone)
        .join(projects)
        .where(retention.c.project == project, retention.c.days.is_not(None), retention.c.changed_at <= moment - GRACE)
    ).first()
    if setting is None:
        return None
    zone = ZoneInfo(setting.time_zone)
    return datetime.combine(moment.astimezone(zone).date() - timedelta(setting.days), time(), zone)


def _delete(connection: Connection, files: Files, project: str, job_ids: Sequence[str], limit: datetime) -> int:
    needed = or_(_SPARED, *deletion.uses_by_runs(connection, project).values())
    if free := connection.scalars(select(jobs.c.id).where(jobs.c.id.in_(job_ids), ~needed)).all():
        deletion.remove(connection, files, project, free)
        behind = retention.c.deleted_before.is_(None) | (retention.c.deleted_before < limit)
        connection.execute(update(retention).where(retention.c.project == project, behind).values(deleted_before=limit))
    return len(free)


def _delete_empty_batches(connection: Connection, project: str, limit: datetime) -> None:
    in_use = exists().where(jobs.c.batch_id == batches.c.id) | exists().where(labellings.c.batch_id == batches.c.id)
    old = (batches.c.project == project) & (batches.c.id < first_id_at(limit)) & (batches.c.finished_at < limit)
    emptied = select(batches.c.id).where(old, ~in_use).limit(10 * JOBS_AT_ONCE)
    connection.execute(delete(batches).where(batches.c.id.in_(emptied.correlate(None))))

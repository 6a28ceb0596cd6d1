"""Following each source's photos, and raising its alerts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, delete, select, update

from kenpin.metrics.quality.arrivals import Arrival
from kenpin.stats.quality import silence
from kenpin.stats.quality.drift import STEP, Alarm, Change, Photo, Watch
from kenpin.store import alerts
from kenpin.store.database import Database, upsert
from kenpin.store.ids import first_id_at
from kenpin.store.tables.jobs import jobs
from kenpin.store.tables.quality import AlertKind, sources

PHOTOS_SHOWN = 4
FORGOTTEN_AFTER = timedelta(days=90)

_this = (sources.c.project == bindparam("of")) & (sources.c.name == bindparam("source"))
_ROW = select(*sources.c["photos", "last_seen_at", "relearn", "traffic"]).where(_this)
_WATCH = select(sources.c.watch).where(_this)
_CHANGE = update(sources).where(_this)


@dataclass
class _Traffic:
    """The small part of a source's state, which changes with every photo. Its `Watch` changes once in STEP."""

    setting: str = ""
    hours: dict[int, int] = field(default_factory=dict)
    unchecked: list[Photo] = field(default_factory=list)
    latest: list[str] = field(default_factory=list)


@dataclass
class Progress:
    """What a source's new photos come to, worked out before anything is written."""

    project: str
    source: str
    is_new: bool
    columns: dict[str, Any]
    alarms: list[Alarm]


def follow(connection: Connection, project: str, source: str, arrivals: Sequence[Arrival]) -> Progress:
    key = {"of": project, "source": source}
    row = connection.execute(_ROW, key).first()
    traffic = msgspec.msgpack.decode(row.traffic, type=_Traffic) if row else _Traffic()
    columns: dict[str, Any] = {}
    watch, alarms = None, []
    if row and row.relearn:
        watch, traffic.unchecked, columns["relearn"] = Watch(), [], False
    for arrival in arrivals:
        if arrival.setting != traffic.setting:
            watch, traffic.unchecked, traffic.setting = Watch(), [], arrival.setting
        traffic.unchecked.append(arrival.photo)
        if len(traffic.unchecked) == STEP:
            watch = watch or msgspec.msgpack.decode(connection.execute(_WATCH, key).scalar_one(), type=Watch)
            if alarm := watch.check(traffic.unchecked):
                alarms.append(alarm)
            traffic.unchecked = []
    traffic.hours = silence.counted(traffic.hours, (each.photo.time for each in arrivals))
    traffic.latest = [*traffic.latest, *(each.photo.id for each in arrivals)][-PHOTOS_SHOWN:]
    seen_at = datetime.fromtimestamp(arrivals[-1].photo.time, UTC)
    columns |= {"photos": len(arrivals) + (row.photos if row else 0), "silent": False}
    columns |= {"last_seen_at": max(seen_at, row.last_seen_at) if row else seen_at}
    columns["traffic"] = msgspec.msgpack.encode(traffic)
    if watch:
        columns |= {"watch": msgspec.msgpack.encode(watch), "baseline_photos": watch.learnt, "changed": [*watch.raised]}
    return Progress(project, source, row is None, columns, alarms)


def record(connection: Connection, progresses: Sequence[Progress]) -> None:
    new = [each.columns | {"project": each.project, "name": each.source} for each in progresses if each.is_new]
    if new:
        connection.execute(upsert(connection, sources).values(relearn=False).on_conflict_do_nothing(), new)
    for each in progresses:
        if not each.is_new:
            connection.execute(_CHANGE, each.columns | {"of": each.project, "source": each.source})
        for alarm in each.alarms:
            before, after = _spread(alarm.before), _spread(alarm.after[-STEP // 2 :])
            details = alerts.Details(changes=alarm.changes, photos_before=before, photos_after=after)
            alerts.raise_alert(connection, each.project, AlertKind.DRIFT, details, each.source)


def listen_for_silence(db: Database, moment: datetime) -> None:
    paused = sources.c.last_seen_at < moment - timedelta(hours=silence.SHORTEST_HOURS - 1)
    suspects = select(*sources.c["project", "name", "last_seen_at", "traffic"])
    with db.read() as connection:
        rows = connection.execute(suspects.where(paused, ~sources.c.silent, sources.c.photos >= STEP)).all()
    for project, name, last_seen_at, packed in rows:
        traffic = msgspec.msgpack.decode(packed, type=_Traffic)
        missed = silence.missed(traffic.hours, moment.timestamp())
        if missed and not _has_sent_since(db, project, name, last_seen_at):
            details = alerts.Details(changes=[Change("silence", None, missed, 0)], photos_before=traffic.latest)
            with db.write() as connection:
                connection.execute(_CHANGE, {"of": project, "source": name, "silent": True})
                alerts.raise_alert(connection, project, AlertKind.SILENCE, details, name)
    with db.write(durable=False) as connection:
        connection.execute(delete(sources).where(sources.c.last_seen_at < moment - FORGOTTEN_AFTER))


def _has_sent_since(db: Database, project: str, name: str, moment: datetime) -> bool:
    """Its photos may only be waiting for the model."""
    sent = select(jobs.c.id).where(
        jobs.c.project == project, jobs.c.source == (name or None), jobs.c.finished_at.is_(None)
    )
    with db.read() as connection:
        later = sent.where(jobs.c.id > first_id_at(moment + timedelta(seconds=1)))
        return connection.scalar(later.limit(1)) is not None


def _spread(photos: Sequence[Photo]) -> list[str]:
    return [photos[len(photos) * n // PHOTOS_SHOWN].id for n in range(PHOTOS_SHOWN)]

"""Early warnings about a source, and lapsed certificates."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, func, insert, select, update

from kenpin.errors import ConflictError, NotFoundError
from kenpin.stats.quality.drift import Change
from kenpin.store import events
from kenpin.store.ids import new_id, now
from kenpin.store.tables.core import accounts
from kenpin.store.tables.jobs import jobs
from kenpin.store.tables.quality import NO_SOURCE, AlertKind, Lapse, alerts, sources

AUDITS_RAISED_FOR = timedelta(hours=24)

_WORDS = {
    "brightness": "brightness went from {before:.0%} to {after:.0%}",
    "sharpness": "sharpness went from {before:.2f} to {after:.2f}",
    "score": "the mean score went from {before:.2f} to {after:.2f}",
    "count": "objects per photo went from {before:.1f} to {after:.1f}",
    "empty": "empty photos went from {before:.0%} to {after:.0%}",
    "label": "results with '{label}' went from {before:.0%} to {after:.0%}",
    "silence": "no photo has come, where about {before:,.0f} usually would",
}
_LAPSES = {
    Lapse.MODEL: "the model build has changed",
    Lapse.RULES: "the routing rules have changed",
    Lapse.AUDITS: "later audits contradict it",
}


class Details(BaseModel):
    changes: list[Change] = Field([], description="For silence, `before` is the number of photos that were missed.")
    photos_before: list[str] = Field([], description="Ids of typical jobs, for `/v1/jobs/{job_id}/preview`.")
    photos_after: list[str] = []
    certificate_id: str | None = None
    lapse: Lapse | None = None


class Alert(Details):
    id: str
    project: str
    kind: AlertKind
    source: str | None
    summary: str = Field(examples=["Early warning for source 'dock-3': brightness went from 46% to 23%."])
    audit_until: datetime | None = Field(description="Until then the source's jobs are audited more often.")
    created_at: datetime
    acknowledged_at: datetime | None
    acknowledged_by: str | None


_ALL = select(alerts, accounts.c.name.label("acknowledged_by")).outerjoin(accounts)
_is_open = alerts.c.acknowledged_at.is_(None)


def raise_alert(
    connection: Connection, project: str, kind: AlertKind, details: Details, source: str = NO_SOURCE
) -> Alert:
    alert_id, moment = new_id(), now()
    until = None if kind == AlertKind.CERTIFICATE else moment + AUDITS_RAISED_FOR
    row = {"id": alert_id, "project": project, "kind": kind, "source": source, "created_at": moment}
    connection.execute(insert(alerts), row | {"audit_until": until, "details": details.model_dump(mode="json")})
    alert = get(connection, alert_id)
    events.emit(connection, project, events.Kind.ALERT, alert)
    return alert


def get(connection: Connection, alert_id: str) -> Alert:
    row = connection.execute(_ALL.where(alerts.c.id == alert_id)).first()
    if row is None:
        raise NotFoundError(f"There is no alert '{alert_id}'.")
    return _alert(row)


def newest_first(
    connection: Connection, project: str, *, is_open: bool | None = None, before: str | None = None, limit: int = 50
) -> Sequence[Alert]:
    found = _ALL.where(alerts.c.project == project).order_by(alerts.c.id.desc()).limit(limit)
    found = found if is_open is None else found.where(_is_open if is_open else ~_is_open)
    return [_alert(row) for row in connection.execute(found.where(alerts.c.id < before) if before else found)]


def stored_photos(connection: Connection, shown: Sequence[Alert]) -> set[str]:
    """Those of the alerts' photos whose jobs have not been deleted since."""
    photos = [job_id for alert in shown for job_id in (*alert.photos_before, *alert.photos_after)]
    return set(connection.scalars(select(jobs.c.id).where(jobs.c.id.in_(photos))))


def count_open(connection: Connection) -> dict[tuple[str, AlertKind], int]:
    """The alerts that nobody has acknowledged, by project and kind."""
    groups = alerts.c.project, alerts.c.kind
    counts = connection.execute(select(*groups, func.count()).where(_is_open).group_by(*groups))
    return {(project, AlertKind(kind)): count for project, kind, count in counts}


def acknowledge(connection: Connection, alert: Alert, account_id: str, *, new_baseline: bool) -> Alert:
    """With `new_baseline`, the source forgets its baseline and learns one from its next photos."""
    if new_baseline:
        if alert.kind != AlertKind.DRIFT:
            raise ConflictError("Only a drift alert has a baseline to learn anew.")
        this = (sources.c.project == alert.project) & (sources.c.name == (alert.source or NO_SOURCE))
        connection.execute(update(sources).where(this).values(relearn=True, changed=[], baseline_photos=0))
    seen = {"acknowledged_at": now(), "acknowledged_by_id": account_id}
    connection.execute(update(alerts).where(alerts.c.id == alert.id, _is_open).values(seen))
    return get(connection, alert.id)


def _alert(row: Row[Any]) -> Alert:
    details = Details.model_validate(row.details)
    if details.lapse:
        summary = f"The certificate has lapsed: {_LAPSES[details.lapse]}."
    else:
        subject = f"source '{row.source}'" if row.source else "the photos without a source"
        changes = (
            _WORDS[each.signal].format(label=each.label, before=each.before, after=each.after)
            for each in details.changes
        )
        summary = (
            f"Early warning for {subject}: {'; '.join(changes)}. Only audits can tell whether accuracy has changed."
        )
    return Alert.model_validate(row._asdict() | dict(details) | {"summary": summary, "source": row.source or None})

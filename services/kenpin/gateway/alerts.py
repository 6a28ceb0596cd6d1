"""Alerts, and the sources that are watched for them."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field
from sqlalchemy import select

from kenpin.store import alerts
from kenpin.store.alerts import Alert
from kenpin.store.audit_rates import audit_probability
from kenpin.store.tables.quality import sources
from kenpin.web.access import Caller, PathProject, Store, api
from kenpin.web.schemas import Body, Page, Paging

router = api(tag="Quality")

_CURSOR_MARK = "s"  # so that the jobs without a source too have a cursor that is not empty


class AlertQuery(Paging):
    open: bool | None = Field(None, description="True: only those not acknowledged. False: only the others.")


class Acknowledgement(Body):
    new_baseline: bool = Field(
        False, description="The change is meant to stay, so learn a new baseline. Otherwise the old one is kept."
    )


class WatchedSource(BaseModel):
    source: str | None
    photos: int
    last_seen_at: datetime
    baseline_photos: int = Field(description="0 until the source has sent enough to be compared with itself.")
    changed: list[str] = Field(description="The signals that are not back to normal.", examples=[["brightness"]])
    silent: bool
    audit_rate: float = Field(description="As raised by any recent alert.")


@router.get("/projects/{name}/alerts")
def list_alerts(project: PathProject, query: Annotated[AlertQuery, Query()], store: Store) -> Page[Alert]:
    """Early warnings and lapsed certificates, the newest first."""
    with store.db.read() as connection:
        found = alerts.newest_first(
            connection, project.name, is_open=query.open, before=query.cursor, limit=query.limit + 1
        )
    return Page[Alert].of(found, query.limit, lambda each: each.id)


@router.get("/alerts/{alert_id}")
def get_alert(alert_id: str, caller: Caller, store: Store) -> Alert:
    """What changed, with photos from before and after."""
    with store.db.read() as connection:
        alert = alerts.get(connection, alert_id)
    caller.require(alert.project)
    return alert


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge_alert(alert_id: str, caller: Caller, store: Store, body: Acknowledgement | None = None) -> Alert:
    """Mark it as seen. The source's audit rate stays raised until `audit_until`."""
    alert = get_alert(alert_id, caller, store)
    with store.db.write() as connection:
        return alerts.acknowledge(connection, alert, caller.id, new_baseline=bool(body and body.new_baseline))


@router.get("/projects/{name}/sources")
def list_sources(project: PathProject, paging: Annotated[Paging, Query()], store: Store) -> Page[WatchedSource]:
    """The sources that are watched for drift, by name."""
    shown = sources.c["name", "photos", "last_seen_at", "baseline_photos", "changed", "silent"]
    later = [sources.c.name > paging.cursor.removeprefix(_CURSOR_MARK)] if paging.cursor else []
    wanted = select(*shown).where(sources.c.project == project.name, *later).order_by(sources.c.name)
    with store.db.read() as connection:
        found = [
            WatchedSource(
                source=row.name or None, audit_rate=audit_probability(connection, project, row.name), **row._asdict()
            )
            for row in connection.execute(wanted.limit(paging.limit + 1)).all()
        ]
    return Page[WatchedSource].of(found, paging.limit, lambda each: _CURSOR_MARK + (each.source or ""))

"""A project's accuracy in production, and its schedule of re-tests."""

from datetime import date, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import Query
from pydantic import Field

from kenpin.gateway.filters import Filters
from kenpin.store import quality, retests
from kenpin.store.ids import now
from kenpin.store.quality import Quality
from kenpin.store.retests import Schedule
from kenpin.store.tables.core import Role
from kenpin.web.access import PathProject, Store, api
from kenpin.web.schemas import Body, Text

readers = api(Role.CLIENT, tag="Quality")
router = api(tag="Quality")

_EARLIEST, _LATEST = date(1972, 1, 1), date(2100, 1, 1)


class Period(Filters):
    days: int = Field(7, ge=1, le=366, description="How many days, up to and including the last.")
    to: date | None = Field(None, description="The last day, in the project's time zone. Null: today.")
    source: Text | None = Field(None, description="Only the jobs of this source.")


class NewSchedule(Body):
    every_days: int | None = Field(ge=1, le=366, description="Null turns it off.", examples=[7])


@readers.get("/projects/{name}/quality")
def get_quality(project: PathProject, period: Annotated[Period, Query()], store: Store) -> Quality:
    """How accurate the model and the delivered results were, estimated from the jobs drawn for audit.

    Every answer submitted before the call is counted.
    """
    last_day = min(max(period.to or now().astimezone(ZoneInfo(project.time_zone)).date(), _EARLIEST), _LATEST)
    return quality.report(store.db, project, last_day - timedelta(period.days - 1), last_day, period.source)


@router.get("/projects/{name}/retest")
def get_retest_schedule(project: PathProject, store: Store) -> Schedule:
    """When the live model is next tested on the current test set, and how the earlier tests went."""
    with store.db.read() as connection:
        return retests.schedule_of(connection, project.name)


@router.put("/projects/{name}/retest")
def set_retest_schedule(body: NewSchedule, project: PathProject, store: Store) -> Schedule:
    """Test now, and then every so many days."""
    with store.db.write() as connection:
        retests.set_schedule(connection, project.name, body.every_days)
    retests.start_due(store.db, now())
    return get_retest_schedule(project, store)

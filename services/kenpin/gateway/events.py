"""The event feed, for callers that cannot receive webhooks."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import Field
from sqlalchemy import ColumnElement

from kenpin.store import feed, projects
from kenpin.store.feed import FeedPage
from kenpin.store.ids import first_id_at
from kenpin.store.tables.core import Role
from kenpin.store.tables.events import FOR_ADMINISTRATORS, Kind, events
from kenpin.web.access import Caller, Store, api
from kenpin.web.schemas import Body, Text

router = api(Role.CLIENT, tag="Events")


class FeedQuery(Body):
    cursor: str | None = Field(
        None, pattern=r"^[0-9]{0,18}$", description="The `next_cursor` of the page before. Default: the beginning."
    )
    limit: int = Field(100, ge=1, le=500)
    project: Text | None = Field(None, description="Default: all that the key may use.")
    type: list[Kind] = Field([], max_length=len(Kind), description="Repeat it for several. Default: all.")
    since: datetime | None = Field(None, description="Leave out what happened before this time.")


@router.get("/events")
def list_events(query: Annotated[FeedQuery, Query()], caller: Caller, store: Store) -> FeedPage:
    """Events, the oldest first. Following `next_cursor` gives each exactly once, and never skips one."""
    conditions: list[ColumnElement[bool]] = []
    if query.project:
        caller.require(query.project)
        with store.db.read() as connection:
            conditions.append(events.c.project == projects.get(connection, query.project).name)
    elif caller.projects is not None:
        conditions.append(events.c.project.in_(caller.projects))
    if query.type:
        conditions.append(events.c.kind.in_(query.type))
    if caller.role != Role.ADMIN:
        conditions.append(events.c.kind.not_in(FOR_ADMINISTRATORS))
    if query.since:
        conditions.append(events.c.id >= first_id_at(query.since))
    return feed.read(store.db, conditions, int(query.cursor or 0), query.limit)

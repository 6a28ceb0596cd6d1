"""The event feed.

Transactions commit in another order than they begin, so no number drawn inside one can serve as a cursor: a reader
would pass over the events of a slow transaction. Events are therefore numbered after their commit, by the readers,
one reader at a time. Whatever commits later gets a higher number.
"""

from collections.abc import Sequence

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, func, select, update

from kenpin.errors import ConflictError
from kenpin.store.database import Database, upsert
from kenpin.store.event_views import Event, views
from kenpin.store.tables.events import events, feed

_NUMBERED_AT_ONCE = 2_000

_UNNUMBERED = select(events.c.id).where(events.c.position.is_(None)).order_by(events.c.id)


class FeedPage(BaseModel):
    items: list[Event]
    next_cursor: str = Field(description="Store it once the items are handled, and send it next time.", examples=["42"])
    has_more: bool = Field(description="False once you have caught up.")


def read(db: Database, conditions: Sequence[ColumnElement[bool]], after: int, limit: int) -> FeedPage:
    found: list[Event] = []
    while True:
        with db.read() as connection:
            backlog = connection.scalar(_UNNUMBERED.limit(1)) is not None
        if backlog:
            with db.write() as connection:
                backlog = _number(connection) == _NUMBERED_AT_ONCE
        with db.read() as connection:
            length = connection.scalar(select(feed.c.length)) or 0
            if after > length:
                raise ConflictError(
                    "The cursor lies past the end of the feed, so it is another server's. "
                    "Start again without it, and with `since`."
                )
            unseen = select(events).where(events.c.position > after, events.c.position <= length, *conditions)
            room = limit - len(found)
            rows = connection.execute(unseen.order_by(events.c.position).limit(room + 1)).all()
            found += views(connection, rows[:room])
        if len(rows) > room:
            return FeedPage(items=found, next_cursor=str(rows[room].position - 1), has_more=True)
        if not backlog:
            return FeedPage(items=found, next_cursor=str(length), has_more=False)
        after = length


def _number(connection: Connection) -> int:
    """Give the next positions to the oldest events that have none, and tell how many those were."""
    lock = upsert(connection, feed).values(id="feed", length=0)
    locked = lock.on_conflict_do_update(index_elements=["id"], set_={"length": feed.c.length})
    length = connection.execute(locked.returning(feed.c.length)).scalar_one()
    oldest = _UNNUMBERED.limit(_NUMBERED_AT_ONCE).with_for_update(key_share=True, skip_locked=True).subquery()
    ranked = select(oldest.c.id, func.row_number().over(order_by=oldest.c.id).label("rank")).subquery()
    numbered = update(events).where(events.c.id == ranked.c.id).values(position=ranked.c.rank + length)
    count = connection.execute(numbered).rowcount
    connection.execute(update(feed).values(length=length + count))
    return count

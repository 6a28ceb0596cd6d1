"""Where each chore has got to. Moving a bookmark is how one of several workers claims the stretch."""

from sqlalchemy import Connection, select

from kenpin.store.database import upsert
from kenpin.store.tables.quality import bookmarks

START = ""

_ALL = select(bookmarks)


def read(connection: Connection) -> dict[str, str]:
    return {name: position for name, position in connection.execute(_ALL)}  # noqa: C416


def move(connection: Connection, name: str, old: str, new: str) -> bool:
    """False if another worker has moved it first."""
    statement = upsert(connection, bookmarks).values(name=name, position=new)
    moved = statement.on_conflict_do_update(
        index_elements=["name"], set_={"position": new}, where=bookmarks.c.position == old
    )
    return connection.scalar(moved.returning(bookmarks.c.name)) is not None

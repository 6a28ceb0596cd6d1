"""Deleting stored files. The transaction that deletes a row notes its file here, so a crash leaves no orphan."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Event, Thread

from sqlalchemy import Connection, delete, exists, select
from sqlalchemy.exc import OperationalError

from kenpin.store.backend import Backend
from kenpin.store.database import Database, upsert
from kenpin.store.ids import new_id, now
from kenpin.store.tables.retention import trash, trash_holds

_AT_ONCE = 200
_HOLD = timedelta(minutes=10)


def discard(connection: Connection, keys: Iterable[str]) -> None:
    if rows := [{"key": key} for key in keys]:
        connection.execute(upsert(connection, trash).on_conflict_do_nothing(), rows)


def empty(backend: Backend) -> None:
    """Delete the discarded files, unless a backup is running."""
    while True:
        # In one statement: a hold that comes later precedes a snapshot in which these files have no rows.
        due = select(trash.c.key).where(~exists().where(trash_holds.c.expires_at > now())).limit(_AT_ONCE)
        with backend.db.read() as connection:
            keys = connection.scalars(due).all()
        if not keys:
            return
        for key in keys:
            backend.files.delete(key)
        with backend.db.write(durable=False) as connection:
            connection.execute(delete(trash).where(trash.c.key.in_(keys)))


@contextmanager
def held(db: Database) -> Iterator[None]:
    """Keep every file that has a row now, until the block ends or some minutes after this process dies."""
    hold_id, ended = new_id(), Event()

    def renew() -> None:
        until = {"expires_at": now() + _HOLD}
        with db.write() as connection:
            hold = upsert(connection, trash_holds).values(id=hold_id, **until)
            connection.execute(hold.on_conflict_do_update(index_elements=["id"], set_=until))

    def keep_renewing() -> None:
        while not ended.wait(_HOLD.total_seconds() / 10):
            with suppress(OperationalError):
                renew()

    renew()
    renewer = Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        ended.set()
        renewer.join()
        over = (trash_holds.c.id == hold_id) | (trash_holds.c.expires_at < now())
        with suppress(OperationalError), db.write() as connection:
            connection.execute(delete(trash_holds).where(over))

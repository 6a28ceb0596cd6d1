"""Connections and transactions, alike on SQLite and PostgreSQL."""

import asyncio
import select
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DisconnectionError

from kenpin.errors import KenpinError
from kenpin.store.signals import Bus, Queue

Found = TypeVar("Found")


class Database:
    """Create it after any fork. Without a bus, workers notice new work at their next periodic look."""

    def __init__(self, url: str, bus: Bus | None = None) -> None:
        self.bus = bus
        self.engine = _engine(url, durable=True)
        self._unsynced = _engine(url, durable=False)

    def read(self) -> Connection:
        """A connection, for a `with` block, on which each statement sees all that is committed."""
        return self.engine.connect()

    async def look_up(self, query: Callable[[Connection], Found]) -> Found:
        """A read by key, from the event loop. SQLite's never waits, and costs less than a trip to a thread."""

        def run() -> Found:
            with self.read() as connection:
                return query(connection)

        return run() if self.engine.name == "sqlite" else await asyncio.to_thread(run)

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """One transaction. One that is not `durable` skips the wait for the disk, so a power cut may undo it."""
        with (self.engine if durable else self._unsynced).connect() as connection:
            rings = connection.info["rings"] = []
            announcements = connection.info["announcements"] = []
            # SQLite cannot wait for the write lock once a transaction has read, so take it first.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.dialect.name == "sqlite" else "BEGIN")
            yield connection
            connection.commit()
        if self.bus:
            for queue in rings:
                self.bus.ring(queue)
            for job_id in announcements:
                self.bus.announce(job_id)

    def close(self) -> None:
        self.engine.dispose()
        self._unsynced.dispose()


def ring(connection: Connection, queue: Queue) -> None:
    """Wake a worker once this transaction has committed."""
    connection.info["rings"].append(queue)


def announce(connection: Connection, job_id: str) -> None:
    """Wake the requests that wait for a job once this transaction has committed."""
    connection.info["announcements"].append(job_id)


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def _refuse_if_closed(connection: Any, *_: object) -> None:
    """An idle connection has something to read only if the server has closed it. A ping would cost a round trip."""
    waiting = select.poll()
    waiting.register(connection.fileno(), select.POLLIN)
    if waiting.poll(0):
        raise DisconnectionError


def _engine(address: str, durable: bool) -> Engine:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):  # whose words may quote the password
        raise KenpinError("KENPIN_DATABASE_URL must be like postgresql://user:password@host:5432/name.") from None
    # The drivers stay in autocommit, so that a read costs one round trip and `write` alone opens transactions.
    common = {"isolation_level": "AUTOCOMMIT", "pool_size": 10, "pool_use_lifo": True, "hide_parameters": True}
    if url.get_backend_name() in ("postgres", "postgresql"):
        options = "-c idle_in_transaction_session_timeout=60s" + ("" if durable else " -c synchronous_commit=off")
        arguments = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "options": options}
        arguments |= {"keepalives_idle": 5, "keepalives_interval": 2}  # for a server that vanishes mid-query
        engine = create_engine(url.set(drivername="postgresql+psycopg"), connect_args=arguments, **common)
        event.listen(engine, "checkout", _refuse_if_closed)
        return engine
    if url.get_backend_name() != "sqlite":
        raise KenpinError(f"KENPIN_DATABASE_URL names {url.get_backend_name()}; Kenpin runs on PostgreSQL or SQLite.")
    engine = create_engine(url, connect_args={"timeout": 30}, max_overflow=-1, **common)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        synchronous = "FULL" if durable else "NORMAL"
        connection.executescript(f"PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON; PRAGMA synchronous={synchronous}")

    return engine

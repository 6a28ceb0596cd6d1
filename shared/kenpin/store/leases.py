"""A worker holds one lease and keeps renewing it. When the lease is gone, all that it claimed is free again."""

import os
import socket
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, delete, func, select

from kenpin.store.database import upsert
from kenpin.store.ids import now
from kenpin.store.signals import Queue
from kenpin.store.tables.core import leases


def renew(connection: Connection, lease_id: str, queue: Queue, seconds: int) -> None:
    expiry = now() + timedelta(seconds=seconds)
    held = upsert(connection, leases).values(id=lease_id, queue=queue, host=socket.gethostname(), pid=os.getpid())
    until = {"expires_at": expiry}
    connection.execute(held.values(until).on_conflict_do_update(index_elements=["id"], set_=until))


def end(connection: Connection, lease_id: str) -> None:
    connection.execute(delete(leases).where((leases.c.id == lease_id) | (leases.c.expires_at < now())))


def end_on_this_host(connection: Connection, pid: int | None = None) -> None:
    """Spare the wait for expiry where a process, or every process, is known to be dead."""
    here = delete(leases).where(leases.c.host == socket.gethostname())
    connection.execute(here if pid is None else here.where(leases.c.pid == pid))


def is_lost(lease_id: ColumnElement[str]) -> ColumnElement[bool]:
    """The condition that a claimed row's worker is gone."""
    return lease_id.not_in(select(leases.c.id).where(leases.c.expires_at > now()))


def living_workers(connection: Connection) -> dict[str, int]:
    """How many workers each queue has."""
    living = select(leases.c.queue, func.count()).where(leases.c.expires_at > now()).group_by(leases.c.queue)
    return dict(connection.execute(living).all())

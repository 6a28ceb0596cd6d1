"""Deleting the photos whose job was never committed, because the server died in between.

To a database that is new, older or another one, every photo looks like such an orphan. So each sweep leaves a fresh
stamp in the database and among the files, and only photos of a time in which the two kept matching are ever deleted.
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice

from sqlalchemy import select

from kenpin.store import trash
from kenpin.store.backend import Backend
from kenpin.store.database import upsert
from kenpin.store.ids import first_id_at, new_id
from kenpin.store.intake import image_key
from kenpin.store.tables.jobs import jobs
from kenpin.store.tables.retention import orphan_sweeps

PATIENCE = timedelta(hours=24)

_FOLDER, _STAMP_KEY = "images", "images.stamp"
_HOUR = timedelta(hours=1)  # of photos in one folder
_AT_ONCE = 500


def sweep(backend: Backend, moment: datetime) -> Iterator[int]:
    """Go through the hours that are long over. After each few photos, tell how many were deleted."""
    files = backend.files
    with backend.db.read() as connection:
        last = connection.execute(select(orphan_sweeps)).first()
    if last and files.exists(_STAMP_KEY) and files.get(_STAMP_KEY) == last.stamp.encode():
        hour = last.swept_until
    else:
        hour = moment.replace(minute=0, second=0, microsecond=0) + _HOUR
    while hour + _HOUR + PATIENCE <= moment:
        keys = files.keys(image_key(first_id_at(hour)).rpartition("/")[0])
        while some := list(islice(keys, _AT_ONCE)):
            yield _delete_unclaimed(backend, some)
        hour += _HOUR
    stamp = new_id()
    files.put(_STAMP_KEY, stamp.encode())
    with backend.db.write() as connection:
        state = {"stamp": stamp, "swept_until": hour}
        noted = upsert(connection, orphan_sweeps).values(folder=_FOLDER, **state)
        connection.execute(noted.on_conflict_do_update(index_elements=["folder"], set_=state))


def _delete_unclaimed(backend: Backend, keys: list[str]) -> int:
    unclaimed = {key[-32:]: key for key in keys if re.search("/[0-9a-f]{32}$", key)}
    with backend.db.read() as connection:
        for job_id in connection.scalars(select(jobs.c.id).where(jobs.c.id.in_(unclaimed))).all():
            del unclaimed[job_id]
    if unclaimed:
        with backend.db.write() as connection:
            trash.discard(connection, unclaimed.values())
        trash.empty(backend)
    return len(unclaimed)

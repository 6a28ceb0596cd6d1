"""`kenpin doctor`'s comparison of the stored files with the rows that name them."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, select

from kenpin.cli.doctor_checks import Finding, Level
from kenpin.store import datasets, registry, runs
from kenpin.store.backend import Backend
from kenpin.store.ids import first_id_at, now
from kenpin.store.intake import image_key
from kenpin.store.tables.datasets import datasets as dataset_table
from kenpin.store.tables.jobs import jobs
from kenpin.store.tables.runs import runs as run_table

_AT_ONCE = 10_000
_SHOWN = 3


def stored_files(backend: Backend, deep: bool) -> Iterator[Finding]:
    # A file is written before its row, so a young one may have none yet.
    settled = image_key(first_id_at(now() - timedelta(minutes=10)))
    unclaimed = set(backend.files.keys("images"))
    missing, damaged, photos = [], [], 0
    for job in _jobs(backend):
        photos += 1
        key = image_key(job.id)
        if key not in unclaimed and not backend.files.exists(key):
            missing.append(key)
        elif deep and not _is_intact(backend, key, job.sha256):
            damaged.append(key)
        unclaimed.discard(key)
    missing += [key for key in _other_keys(backend) if not backend.files.exists(key)]
    orphans = sorted(key for key in unclaimed if key < settled)

    cure = "Copy them back from a backup. If all are missing, check the volume or the KENPIN_S3_* settings."
    if missing:
        yield Finding(Level.FAULT, "files", f"Missing: {_some(missing)}.", cure)
    if damaged:
        yield Finding(Level.FAULT, "files", f"Not what was sent: {_some(damaged)}.", "Copy them back from a backup.")
    if orphans:
        cure = "An upload that was cut off leaves one. They are safe to delete, unless this database is an older copy."
        yield Finding(Level.NOTE, "files", f"Of no job: {_some(orphans)}.", cure)
    if not missing and not damaged:
        yield Finding(
            Level.OK, "files", f"All are {'intact' if deep else 'there'}, with the photos of {photos:,} jobs."
        )


def _jobs(backend: Backend) -> Iterator[Row[Any, Any]]:
    after = ""
    while True:
        with backend.db.read() as connection:
            page = select(jobs.c.id, jobs.c.sha256).where(jobs.c.id > after).order_by(jobs.c.id).limit(_AT_ONCE)
            rows = connection.execute(page).all()
        if not rows:
            return
        yield from rows
        after = rows[-1].id


def _is_intact(backend: Backend, key: str, sha256: str) -> bool:
    try:
        return hashlib.sha256(backend.files.get(key)).hexdigest() == sha256
    except FileNotFoundError:  # Its job has been deleted meanwhile.
        return True


def _other_keys(backend: Backend) -> list[str]:
    with backend.db.read() as connection:
        reports = connection.execute(select(run_table.c.id, run_table.c.files)).all()
        return [
            *registry.file_keys(connection),
            *map(datasets.file_key, connection.scalars(select(dataset_table.c.id))),
            *(runs.file_key(run_id, name) for run_id, names in reports for name in names),
        ]


def _some(keys: list[str]) -> str:
    return ", ".join(keys[:_SHOWN]) + (f" and {len(keys) - _SHOWN:,} more" if len(keys) > _SHOWN else "")

"""Turning a call's photos and zips into the jobs of a batch. Doing it twice adds nothing."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection, func, select

from kenpin.errors import BusyError, KenpinError, LimitError
from kenpin.gateway.spool import Part, Spool
from kenpin.settings import Settings
from kenpin.store import batches, intake
from kenpin.store.backend import Backend
from kenpin.store.batches import Batch
from kenpin.store.intake import Order
from kenpin.store.tables.base import constant
from kenpin.store.tables.jobs import Status, jobs

_NAME_LENGTH = 500
_WAITING = select(func.count()).where(jobs.c.status == constant(Status.QUEUED), jobs.c.bulk)


@dataclass(frozen=True, slots=True)
class File:
    name: str
    size: int
    read: Callable[[], bytes]


def most_files(settings: Settings) -> int:
    """In one call: as many as the queue holds, and never fewer than the Python client sends at a time."""
    return max(settings.max_queued_jobs, 50)


def files_in(spool: Spool, settings: Settings) -> list[File]:
    """Each uploaded photo, and each file in an uploaded zip."""
    files: list[File] = []
    for part in spool.files:
        try:
            files += _unpacked(spool, part, settings)
        except KenpinError as error:
            if len(spool.files) == 1:
                raise
            files.append(File(part.filename or "", 0, partial(_fail, error)))
        if len(files) > most_files(settings):
            raise LimitError(
                f"One call can carry {most_files(settings):,} files. "
                "Send them in several calls to an open batch, as `kenpin submit` does."
            )
    return files


def require_room(connection: Connection, settings: Settings, wanted: int) -> None:
    """Asked once for a whole call, so that a full queue never cuts one off halfway."""
    waiting = connection.execute(_WAITING).scalar_one()
    if wanted and waiting and waiting + wanted > settings.max_queued_jobs:
        limit = f"{settings.max_queued_jobs:,}"
        raise BusyError(f"{waiting:,} photos of batches are waiting, and {wanted:,} more would pass {limit}.", 5)


def take_in(backend: Backend, batch: Batch, files: list[File], *, labelling: bool = False) -> None:
    """A file is known by its name and content, and by how often the call has carried the same before."""
    order = Order(batch.project, batch.reference, batch.source, batch_id=batch.id, bulk=True, labelling=labelling)
    seen: Counter[str] = Counter()
    for file in files:
        name, sha256, error = file.name.replace("\0", "")[-_NAME_LENGTH:] or None, None, None
        try:
            image = _content(file, backend.settings)
            sha256 = hashlib.sha256(image).hexdigest()
        except KenpinError as unreadable:
            error = str(unreadable)
        seen[identity := fingerprint(batch.id, name, sha256)] += 1
        key = f"{identity}-{seen[identity]}"
        if error is None:
            try:
                intake.accept(backend, image, replace(order, filename=name, idempotency_key=key))
            except KenpinError as unusable:
                error = str(unusable)
        if error is not None:
            with backend.db.write() as connection:
                batches.refuse(connection, batch.id, key, filename=name, sha256=sha256, error=error.replace("\0", ""))


def fingerprint(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _unpacked(spool: Spool, part: Part, settings: Settings) -> Iterator[File]:
    from kenpin.formats.archives import Archive, ArchiveLimits

    content = spool.open(part)
    if content.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
        yield File(part.filename or "", part.size, partial(spool.read, part))
        return
    most_bytes = 4 * settings.max_upload_bytes  # Photos hardly shrink in a zip, uncompressed ones a few times.
    archive = Archive(content, part.filename, ArchiveLimits(entry_bytes=most_bytes, total_bytes=most_bytes))
    yield from (File(name, archive.size(name), partial(archive.read, name)) for name in archive.names)


def _content(file: File, settings: Settings) -> bytes:
    if file.size > settings.max_image_bytes:
        raise LimitError(f"The file has {file.size:,} bytes; the limit is {settings.max_image_bytes / 1e6:g} MB.")
    return file.read()


def _fail(error: KenpinError) -> bytes:
    raise error

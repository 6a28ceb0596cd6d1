"""Backing up a server while it runs: the tables as of one moment, then the files that they name."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec
from alembic.migration import MigrationContext

from kenpin.errors import KenpinError
from kenpin.store import trash
from kenpin.store.backend import Backend
from kenpin.store.backup import rows
from kenpin.store.backup.folder import (
    CHECKSUMS,
    FILES,
    FORMAT,
    MANIFEST,
    Manifest,
    Progress,
    create,
    in_threads,
    make_folder,
    table_part,
)
from kenpin.store.database import Database
from kenpin.store.files import Files
from kenpin.store.ids import now
from kenpin.store.intake import image_key
from kenpin.vision.download import sha256_of

OTHER_FOLDERS = ("models", "datasets", "runs")

_SNAPSHOT = {
    "sqlite": ["BEGIN"],
    "postgresql": [
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        "SET LOCAL idle_in_transaction_session_timeout = 0",
    ],
}


@dataclass
class Faults:
    """The photos that the server's storage has lost or changed."""

    count: int = 0
    first: str | None = None


@dataclass(frozen=True, slots=True)
class _Copy:
    key: str
    sha256: str | None  # None if there was no such file
    size: int
    fault: Literal["missing", "not what was sent"] | None


def back_up(backend: Backend, folder: Path, progress: Progress = lambda *_: None) -> tuple[Manifest, Faults]:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise KenpinError(f"{folder} exists and is not an empty folder. Name a new one for each backup.")
    with backend.db.read() as connection:
        if MigrationContext.configure(connection).get_current_revision() is None:
            raise KenpinError("There is no Kenpin database to back up. Check --data-dir or KENPIN_DATABASE_URL.")
    make_folder(folder)
    # Of two backups into one folder, the second stops here, and so does not clear away the first.
    with create(folder / CHECKSUMS) as checksums:
        try:
            with trash.held(backend.db):
                return _fill(backend, folder, checksums, progress)
        except BaseException:
            for part in folder.iterdir():
                shutil.rmtree(part) if part.is_dir() else part.unlink()
            raise


def _fill(backend: Backend, folder: Path, checksums: BinaryIO, progress: Progress) -> tuple[Manifest, Faults]:
    created_at = now()
    revision, counts = _dump_tables(backend.db, folder, progress)
    for part in map(table_part, counts):
        checksums.write(f"{sha256_of(folder / part)}  {part}\n".encode())

    # Listed after the snapshot, so they include all that it names.
    others = [(key, None) for name in OTHER_FOLDERS for key in backend.files.keys(name)]
    if counts["models"] and not others:
        raise KenpinError("The stored files are out of reach. Check --data-dir, the volume or KENPIN_S3_BUCKET.")
    files, size, faults = 0, 0, Faults()
    copies = in_threads(lambda file: _copy(backend.files, folder, *file), chain(others, _photos(folder)))
    for done, copy in enumerate(copies, 1):
        if copy.sha256:
            checksums.write(f"{copy.sha256}  {FILES}{copy.key}\n".encode())
            files, size = files + 1, size + copy.size
        if copy.fault:
            faults = Faults(faults.count + 1, faults.first or f"{copy.key} is {copy.fault}")
        progress("Copying the files", done, len(others) + counts["jobs"])
    checksums.flush()

    listed = sha256_of(folder / CHECKSUMS)
    manifest = Manifest(FORMAT, version("kenpin"), revision, created_at, counts, files, size, listed)
    os.sync()  # The manifest vouches for all else, so it reaches the disk last.
    with create(folder / MANIFEST) as file:
        file.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    os.sync()
    return manifest, faults


def _dump_tables(db: Database, folder: Path, progress: Progress) -> tuple[str, dict[str, int]]:
    counts: dict[str, int] = {}
    with db.read() as connection:
        for statement in _SNAPSHOT[connection.dialect.name]:
            connection.exec_driver_sql(statement)
        revision = str(MigrationContext.configure(connection).get_current_revision())
        for table in (tables := rows.tables_at(revision)):
            with create(folder / table_part(table.name)) as file:
                counts[str(table.name)] = rows.dump(connection, table, file)
            progress("Copying the tables", len(counts), len(tables))
    return revision, counts


def _photos(folder: Path) -> Iterator[tuple[str, str | None]]:
    for some in rows.read(folder / table_part("jobs")):
        yield from ((image_key(job["id"]), job["sha256"]) for job in some)


def _copy(files: Files, folder: Path, key: str, photo_sha256: str | None) -> _Copy:
    """Only a photo is sure to have a row, and is small enough to be read whole."""
    target = folder / FILES / key
    try:
        source = files.get(key) if photo_sha256 else files.path(key).open("rb")
    except FileNotFoundError:
        return _Copy(key, None, 0, "missing" if photo_sha256 else None)
    with create(target) as file:
        if isinstance(source, bytes):
            file.write(source)
            sha256 = hashlib.sha256(source).hexdigest()
            return _Copy(key, sha256, len(source), None if sha256 == photo_sha256 else "not what was sent")
        with source:
            shutil.copyfileobj(source, file, 1 << 20)
    return _Copy(key, sha256_of(target), target.stat().st_size, None)

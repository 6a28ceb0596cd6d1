"""Filling a new installation from a backup. The tables come last and at once, so a restore can be begun again."""

from pathlib import Path

from sqlalchemy import Connection, inspect, select

from kenpin.errors import ConflictError, KenpinError
from kenpin.store import schema
from kenpin.store.backend import Backend
from kenpin.store.backup import rows
from kenpin.store.backup.folder import (
    FILES,
    Manifest,
    Progress,
    in_threads,
    parts,
    read_manifest,
    table_part,
    verify,
)
from kenpin.store.database import upsert
from kenpin.store.files import Files
from kenpin.store.ids import now
from kenpin.store.tables.events import feed
from kenpin.vision.download import sha256_of


def check(folder: Path, progress: Progress = lambda *_: None) -> Manifest:
    """The manifest of a backup that is whole, and that this version can restore."""
    manifest = read_manifest(folder)
    if {table.name for table in rows.tables_at(manifest.schema_revision)} != set(manifest.rows):
        raise KenpinError(f"The backup is damaged: its tables are not those of revision {manifest.schema_revision}.")
    verify(folder, manifest, progress)
    return manifest


def require_empty(connection: Connection) -> None:
    if inspect(connection).has_table("alembic_version"):
        raise ConflictError(
            "The database already holds a Kenpin installation, and a restore never overwrites one. "
            "Name a new --data-dir, or an empty database in KENPIN_DATABASE_URL, on which no server has been started."
        )


def restore(backend: Backend, folder: Path, manifest: Manifest, progress: Progress = lambda *_: None) -> None:
    """`manifest` is what `check` gave."""
    with backend.db.read() as connection:
        require_empty(connection)
    files = (part for part in parts(folder) if part[1].startswith(FILES))
    for done, _ in enumerate(in_threads(lambda part: _put(backend.files, folder, *part), files), 1):
        progress("Restoring the files", done, manifest.files)
    with backend.db.write() as connection:
        schema.lock_set_up(connection)
        require_empty(connection)
        schema.upgrade(connection, manifest.schema_revision)
        _load_tables(connection, folder, manifest, progress)
        schema.upgrade(connection)
        _outrun_cursors(connection)


def _put(files: Files, folder: Path, sha256: str, path: str) -> None:
    """A file that is there already is left alone: in a move to another database, it is the original."""
    key = path.removeprefix(FILES)
    if not (files.exists(key) and sha256_of(files.path(key)) == sha256):
        with (folder / path).open("rb") as file:
            files.put(key, file)


def _load_tables(connection: Connection, folder: Path, manifest: Manifest, progress: Progress) -> None:
    done, total, tables = 0, sum(manifest.rows.values()), rows.tables_at(manifest.schema_revision)
    for table in reversed(tables):  # A migration may have added rows, which the backup has too.
        connection.execute(table.delete())
    for table in tables:
        before = done
        for count in rows.load(connection, table, folder / table_part(table.name)):
            done += count
            progress("Restoring the tables", done, total)
        if done - before != manifest.rows[table.name]:
            raise KenpinError(f"The backup is damaged: {table.name} has not as many rows as the manifest says.")


def _outrun_cursors(connection: Connection) -> None:
    """Number new events above any cursor that the source gave out after the backup, or its holder would skip them."""
    length = {"length": max(connection.scalar(select(feed.c.length)) or 0, int(now().timestamp() * 1000))}
    moved = upsert(connection, feed).values(id="feed", **length)
    connection.execute(moved.on_conflict_do_update(index_elements=["id"], set_=length))

"""What `kenpin doctor` looks at, apart from the audit of the stored files."""

import os
from collections.abc import Iterator
from datetime import timedelta
from difflib import get_close_matches
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

from kenpin.errors import KenpinError, StorageFullError
from kenpin.settings import OTHER_VARIABLES, Settings
from kenpin.store import leases, projects, schema, status
from kenpin.store.backend import Backend
from kenpin.store.ids import now
from kenpin.store.models import Model
from kenpin.store.signals import Queue
from kenpin.vision.download import sha256_of

RESTORE = "Restore it from a backup."


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAULT = "FAULT"


class Finding(NamedTuple):
    level: Level
    topic: str
    text: str
    cure: str = ""


def settings(found: Settings) -> Iterator[Finding]:
    mode = "Distributed" if found.redis_url else "Embedded"
    yield Finding(Level.OK, "settings", f"{mode}, with the data folder {found.data_dir.resolve()}.")
    known = [*(f"KENPIN_{name.upper()}" for name in Settings.model_fields), *OTHER_VARIABLES]
    for name in sorted(os.environ):
        if name.startswith("KENPIN_") and name.upper() not in known:
            near = get_close_matches(name.upper(), known, n=1, cutoff=0.8)
            cure = f"Did you mean {near[0]}?" if near else "docs/settings.md lists the settings."
            yield Finding(Level.NOTE, "settings", f"{name} is not a setting, and has no effect.", cure)


def database(backend: Backend, deep: bool) -> Finding:
    scripts = ScriptDirectory(Path(schema.__file__).with_name("migrations"))
    try:
        with backend.db.read() as connection:
            revision = MigrationContext.configure(connection).get_current_revision()
            if revision is not None and revision not in {script.revision for script in scripts.walk_revisions()}:
                return Finding(Level.FAULT, "database", "A newer Kenpin wrote it.", "Upgrade this Kenpin.")
            if revision != scripts.get_current_head() or projects.DEFAULT not in projects.names(connection):
                return Finding(Level.FAULT, "database", "It is not set up for this version.", "Run `kenpin migrate`.")
            if connection.dialect.name == "postgresql":
                if (skew := abs(connection.execute(select(func.now())).scalar_one() - now())) > timedelta(seconds=5):
                    text = f"Its clock and this machine's differ by {skew.total_seconds():.0f} seconds."
                    return Finding(Level.NOTE, "database", text, "Leases compare clocks: turn on NTP on every machine.")
            elif deep and (damage := connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()) != "ok":
                return Finding(Level.FAULT, "database", f"It is damaged: {damage}", RESTORE)
    except DBAPIError as error:
        cure = "Start it, or correct KENPIN_DATABASE_URL." if backend.settings.database_url else RESTORE
        return Finding(Level.FAULT, "database", f"It cannot be used: {str(error.orig).splitlines()[0]}", cure)
    return Finding(Level.OK, "database", f"It answers, and its schema is up to date ({backend.db.engine.name}).")


def redis(backend: Backend) -> Iterator[Finding]:
    if url := backend.settings.redis_url:
        from redis import Redis, RedisError

        try:
            with Redis.from_url(url.get_secret_value(), socket_timeout=3, socket_connect_timeout=3) as client:
                client.ping()
            yield Finding(Level.OK, "redis", "It answers.")
        except (RedisError, ValueError) as error:
            cause = error if isinstance(error, RedisError) else "its address is malformed."
            cure = "Start it, or correct KENPIN_REDIS_URL. Answers are slow meanwhile."
            yield Finding(Level.FAULT, "redis", f"It cannot be used: {cause}", cure)


def storage(backend: Backend) -> Iterator[Finding]:
    try:
        backend.files.check()
        yield Finding(
            Level.OK, "storage", f"It takes files. The disk has {backend.files.free_bytes() / 1e9:.1f} GB free."
        )
    except StorageFullError as error:
        cure = "New jobs get 507. Enlarge the disk, or give the projects a retention period."
        yield Finding(Level.FAULT, "storage", str(error), cure)
    except OSError as error:
        cure = "Check the KENPIN_S3_* settings." if backend.settings.s3_bucket else "Let this user write to the folder."
        yield Finding(Level.FAULT, "storage", str(error), cure)


def workers(backend: Backend) -> Iterator[Finding]:
    with backend.db.read() as connection:
        living, backlogs = leases.living_workers(connection), status.backlogs(connection)
    if not living:
        yield Finding(Level.NOTE, "workers", "None is running.", "Start Kenpin.")
        return
    yield Finding(Level.OK, "workers", ", ".join(f"{count} {name}" for name, count in sorted(living.items())) + ".")
    for queue in Queue:
        if queue not in living and (queue == Queue.INFERENCE or backlogs[queue].waiting):
            text = f"The queue {queue} has no worker, and {backlogs[queue].waiting:,} waiting."
            cure = f"Start `kenpin worker {queue}`." if backend.settings.redis_url else "The server's log says why."
            yield Finding(Level.FAULT, "workers", text, cure)


def models_in_use(backend: Backend) -> Iterator[Finding]:
    with backend.db.read() as connection:
        used = [projects.get(connection, name).model for name in projects.names(connection)]
    for model in {model.id: model for model in used}.values():
        yield _model(model, backend.files.path(model.file_key))


def _model(model: Model, path: Path) -> Finding:
    from kenpin.vision.detector import Detector

    cure = f"Restore it from a backup, or store the file with the SHA-256 {model.sha256} as {model.file_key}."
    if not path.is_file():
        return Finding(Level.FAULT, "model", f"The file of {model.name} is missing.", cure)
    if sha256_of(path) != model.sha256:
        return Finding(Level.FAULT, "model", f"The file of {model.name} is damaged.", cure)
    try:
        build = Detector(path, labels=model.labels).build
    except KenpinError as error:
        return Finding(Level.FAULT, "model", f"{model.name} does not load: {error}", "Choose another with --model.")
    return Finding(Level.OK, "model", f"{model.name} is intact, and loads on {build.engine}.")

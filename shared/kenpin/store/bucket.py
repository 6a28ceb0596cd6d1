"""Stored files in S3-compatible storage, for services that share no folder."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from obstore.exceptions import BaseError
from obstore.store import S3Store

from kenpin.errors import StorageError
from kenpin.settings import Settings
from kenpin.store.files import PROBE, Files

_COPIES_KEPT_SECONDS = 24 * 3600  # since their last use


class Bucket(Files):
    """The data folder holds only copies, for `path`. A process that has used a bucket must not fork: it would hang."""

    def __init__(self, root: Path, settings: Settings) -> None:
        super().__init__(root, settings.min_free_bytes)
        assert settings.s3_bucket and settings.s3_access_key and settings.s3_secret_key  # noqa: PT018
        name, _, prefix = settings.s3_bucket.removeprefix("s3://").partition("/")
        endpoint = settings.s3_endpoint or f"https://s3.{settings.s3_region}.amazonaws.com"
        self._store = S3Store(
            name,
            prefix=prefix.strip("/") or None,
            config={
                "endpoint": endpoint.rstrip("/"),
                "region": settings.s3_region,
                "access_key_id": settings.s3_access_key,
                "secret_access_key": settings.s3_secret_key.get_secret_value(),
                "disable_bulk_delete": True,  # which not every server has
            },
            client_options={
                "allow_http": endpoint.startswith("http:"),
                "connect_timeout": "3s",
                "read_timeout": "20s",
                "timeout": "1h",
            },
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
        )
        self._next_pruning = 0.0

    def put(self, key: str, content: bytes | BinaryIO) -> None:
        with _translating_errors():
            if isinstance(content, bytes):
                self._store.put(key, content)
            else:
                self._store.put(key, iter(lambda: content.read(1 << 20), b""), max_concurrency=4)

    def get(self, key: str) -> bytes:
        with _translating_errors():
            return bytes(self._store.get(key).bytes())

    def path(self, key: str) -> Path:
        """A copy on this machine. As in a folder, nothing is at the path of a missing file."""
        self._prune_copies()
        folder, name = self._copies_of(key), key.rpartition("/")[2]
        try:
            with _translating_errors():
                facts = self._store.head(key)
                copy = folder / _digest(f"{facts['e_tag']} {facts['last_modified']}") / name
                copy.parent.mkdir(parents=True, exist_ok=True)
                os.utime(folder)
                if not copy.exists():
                    self._download(key, copy)
        except FileNotFoundError:
            return folder / "missing" / name
        return copy

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), _translating_errors():
            return bool(self._store.head(key))
        return False

    def keys(self, folder: str) -> Iterator[str]:
        with _translating_errors():
            for page in self._store.list(folder, chunk_size=1000):
                yield from (entry["path"] for entry in page)

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), _translating_errors():
            self._store.delete(key)
        shutil.rmtree(self._copies_of(key), ignore_errors=True)

    def check(self) -> None:
        self.require_room()
        self.put(PROBE, b"kenpin")

    def _copies_of(self, key: str) -> Path:
        return self._root / "copies" / _digest(key)

    def _download(self, key: str, copy: Path) -> None:
        part = copy.with_name(uuid4().hex)
        try:
            with part.open("wb") as file:
                file.writelines(self._store.get(key).stream())
                file.flush()
                os.fsync(file.fileno())
            part.replace(copy)
        finally:
            part.unlink(missing_ok=True)

    def _prune_copies(self) -> None:
        if time.monotonic() >= self._next_pruning:
            self._next_pruning = time.monotonic() + _COPIES_KEPT_SECONDS / 24
            for folder in self._root.glob("copies/*"):
                with suppress(OSError):
                    if time.time() - folder.stat().st_mtime > _COPIES_KEPT_SECONDS:
                        shutil.rmtree(folder)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        if "NoSuchBucket" in str(error):  # This must not pass for a lost photo.
            raise StorageError("The bucket that KENPIN_S3_BUCKET names does not exist.") from error
        raise
    except (BaseError, PermissionError) as error:
        raise StorageError(f"S3 storage failed: {str(error).partition('Debug source')[0].strip()}") from error

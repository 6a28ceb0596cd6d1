"""Stored files: photos, models, data sets and reports, each under a key such as `images/ab/…`."""

import errno
import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from kenpin.errors import StorageError, StorageFullError

PROBE = "probe"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class Files:
    """A key is made by Kenpin, never from a user's text, and its row is written only after its file."""

    def __init__(self, root: Path, min_free_bytes: int = 0) -> None:
        self._root, self._min_free_bytes = root, min_free_bytes

    def put(self, key: str, content: bytes | BinaryIO) -> None:
        """Return once the file would survive a power cut."""
        path = self._root / key
        try:
            _make_folder(path.parent)
            with path.open("wb") as file:
                shutil.copyfileobj(io.BytesIO(content) if isinstance(content, bytes) else content, file, 1 << 20)
                file.flush()
                os.fsync(file.fileno())
            _sync_folder(path.parent)
        except OSError as error:
            with suppress(OSError):
                path.unlink()
            kind = StorageFullError if error.errno in NO_ROOM else StorageError
            raise kind(f"Cannot write {path}: {error.strerror or error}.") from error

    def get(self, key: str) -> bytes:
        return self.path(key).read_bytes()

    def path(self, key: str) -> Path:
        """Where to read the file, for libraries that want a path."""
        return self._root / key

    def exists(self, key: str) -> bool:
        return (self._root / key).is_file()

    def keys(self, folder: str) -> Iterator[str]:
        """Every key under a folder such as `images`, in no set order."""
        for parent, _, names in os.walk(self._root / folder):
            prefix = Path(parent).relative_to(self._root).as_posix()
            yield from (f"{prefix}/{name}" for name in names)

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def free_bytes(self) -> int:
        """On the disk of the data folder."""
        return shutil.disk_usage(self._root).free

    def require_room(self, wanted_bytes: int = 0) -> None:
        """Refuse new work below the floor, so that the work in hand has room to finish."""
        if (free := self.free_bytes()) < (needed := self._min_free_bytes + wanted_bytes):
            asking = "this upload and KENPIN_MIN_FREE_BYTES ask" if wanted_bytes else "KENPIN_MIN_FREE_BYTES asks"
            raise StorageFullError(f"The disk has {free / 1e6:,.0f} MB free; {asking} for {needed / 1e6:,.0f} MB.")

    def check(self) -> None:
        """Raise what storing a photo now would raise."""
        self.require_room()
        key = f"{PROBE}-{secrets.token_hex(4)}"
        self.put(key, b"kenpin")
        self.delete(key)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

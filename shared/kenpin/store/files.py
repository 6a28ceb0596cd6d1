"""Stored files: photos, models, data sets and reports, each under a key such as `images/ab/…`."""

import io
import os
import shutil
from pathlib import Path
from typing import BinaryIO


class Files:
    """A key is made by Kenpin, never from a user's text, and its row is written only after its file."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, key: str, content: bytes | BinaryIO) -> None:
        """Return once the file would survive a power cut."""
        path = self._root / key
        _make_folder(path.parent)
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(io.BytesIO(content) if isinstance(content, bytes) else content, file, 1 << 20)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            path.unlink(missing_ok=True)
            raise
        _sync_folder(path.parent)

    def get(self, key: str) -> bytes:
        return self.path(key).read_bytes()

    def path(self, key: str) -> Path:
        """Where to read the file, for libraries that want a path."""
        return self._root / key

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def is_writable(self) -> bool:
        return os.access(self._root, os.W_OK)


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

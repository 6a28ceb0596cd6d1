"""Files that Kenpin can make again: exported and compiled models."""

import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from platformdirs import user_cache_path

MAX_BYTES_OF_A_KIND = 1_000_000_000


def cache_dir() -> Path:
    return Path(os.environ.get("KENPIN_CACHE_DIR") or user_cache_path("kenpin")).expanduser().absolute()


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that nobody ever reads a part of it, even after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{uuid4().hex}.part")
    try:
        with part.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def kept(kind: str, key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returns, from the disk if it has been made before. A cache that cannot be used only costs time."""
    path = cache_dir() / kind / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:4] == _checksum(content := stored[4:]):
            return content
    content = make()
    with suppress(OSError):
        write_whole(path, _checksum(content) + content)
        _drop_oldest(path.parent)
    return content


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _drop_oldest(folder: Path) -> None:
    total = 0
    for path in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime, reverse=True):
        total += path.stat().st_size
        if total > MAX_BYTES_OF_A_KIND:
            path.unlink()

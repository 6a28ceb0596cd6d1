"""Files that Kenpin can make again: exported and compiled models."""

import hashlib
import mmap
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


def kept(kind: str, key: str, make: Callable[[], bytes]) -> memoryview:
    """What `make` returns, from the disk if it has been made before. A cache that cannot be used only costs time.

    The file is mapped, so that processes share one copy.
    """
    path = cache_dir() / kind / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError, ValueError):
        return _mapped(path)
    content = make()
    with suppress(OSError, ValueError):
        write_whole(path, content + _checksum(content))
        _drop_oldest(path.parent)
        return _mapped(path)
    return memoryview(bytearray(content))


def _mapped(path: Path) -> memoryview:
    with path.open("rb") as file:
        stored = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    if stored[-4:] != _checksum(stored[:-4]):
        raise ValueError(f"{path} is damaged")
    return stored[:-4]


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _drop_oldest(folder: Path) -> None:
    total = 0
    for path in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime, reverse=True):
        total += path.stat().st_size
        if total > MAX_BYTES_OF_A_KIND:
            path.unlink()

"""Files that Kenpin can make again: exported and compiled models."""

import os
from pathlib import Path
from uuid import uuid4

from platformdirs import user_cache_path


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

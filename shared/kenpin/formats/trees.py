"""A folder and a zip seen alike, as a list of files. Only what is listed can be read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from kenpin.errors import KenpinError, NotFoundError
from kenpin.formats.archives import Archive, is_clutter, is_zip


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def names(self) -> list[str]:
        names: list[str] = []
        visited = set()
        # Data sets often link to their photos, so links are followed, each folder once.
        for folder, folders, files in os.walk(self.root, followlinks=True):
            real = Path(folder).resolve()
            if real in visited:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(name for name in folders if not is_clutter(name))
            prefix = "".join(f"{part}/" for part in Path(folder).relative_to(self.root).parts)
            names += (prefix + name for name in files if not is_clutter(name))
        return sorted(names)

    def size(self, name: str) -> int:
        with _readable():
            return (self.root / name).stat().st_size

    def read(self, name: str) -> bytes:
        with _readable():
            return (self.root / name).read_bytes()


Tree = Folder | Archive


@contextmanager
def open_tree(path: Path) -> Iterator[Tree | None]:
    """The files of a folder or a zip, or None for any other file."""
    if not path.exists():
        raise NotFoundError(f"{path} does not exist.")
    with _readable():
        zipped = path.is_file() and is_zip(path)
    if zipped:
        with Archive(path) as archive:
            yield archive
    else:
        yield Folder(path) if path.is_dir() else None


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KenpinError(f"{error.filename} cannot be read: {error.strerror}.") from error

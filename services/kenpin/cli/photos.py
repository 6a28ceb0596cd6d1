"""Which files the paths on the command line stand for."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kenpin.vision.headers import opener_for
from kenpin.vision.images import IMAGE_SUFFIXES
from kenpin.vision.pool import Failed

# Folders in which archivers, file servers and Windows keep thumbnails and deleted files.
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information"})


@dataclass
class Search:
    photos: list[Path] = field(default_factory=list)
    unreadable: list[Failed] = field(default_factory=list)
    other_files: list[Path] = field(default_factory=list)
    drawings: int = 0
    root: Path = Path()  # the deepest folder that holds all that was named

    def relative(self, photo: Path) -> Path:
        return _absolute(photo).relative_to(self.root)


def find_photos(paths: Iterable[Path], is_drawing: Callable[[Path], bool]) -> Search:
    """Each named file, and the photos in and under each named folder. A path that is reached twice counts once."""
    search, visited, folders = Search(), set[str](), set[Path]()
    for path in paths:
        try:
            is_folder = stat.S_ISDIR(path.stat().st_mode)
        except OSError as error:
            search.unreadable.append(Failed(path, f"{error.strerror}."))
            continue
        folders.add(_absolute(path) if is_folder else _absolute(path).parent)
        for file in _files_under(path, visited, search.unreadable) if is_folder else [path]:
            if is_folder and not _is_photo(file):
                search.other_files.append(file)
            elif is_folder and is_drawing(file):
                search.drawings += 1
            else:
                search.photos.append(file)
    search.photos, search.root = _each_once(search.photos), Path(os.path.commonpath(folders or ["/"]))
    return search


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _each_once(photos: list[Path]) -> list[Path]:
    real = cache(os.path.realpath)
    unique: dict[tuple[str, str], Path] = {}
    for photo in photos:
        unique.setdefault((real(photo.parent), photo.name), photo)
    return list(unique.values())


def _files_under(top: Path, visited: set[str], unreadable: list[Failed]) -> Iterator[Path]:
    def report(error: OSError) -> None:
        unreadable.append(Failed(Path(error.filename), f"{error.strerror}."))

    for folder, subfolders, names in os.walk(top, onerror=report, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in _SYSTEM_FOLDERS)
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _is_photo(file: Path) -> bool:
    """By its name, so that a damaged photo is reported, or else by its first bytes."""
    suffix = file.suffix.lower()
    try:
        if suffix in IMAGE_SUFFIXES:
            return not file.is_fifo()
        if suffix == ".thm" or not file.is_file():  # a camera's thumbnail of a film
            return False
        with file.open("rb") as stream:
            known = opener_for(stream.read(64))
    except OSError:
        return suffix in IMAGE_SUFFIXES
    return known is not None and known[1] != "image/tiff"  # a RAW file starts like a TIFF

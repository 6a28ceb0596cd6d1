"""Which files the paths on the command line stand for."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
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


def find_photos(paths: Iterable[Path], is_drawing: Callable[[Path], bool]) -> Search:
    """Each named file, and the photos in and under each named folder. A path that is reached twice counts once."""
    search, visited = Search(), set[str]()
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a path that may not be read)
            for file in _files_under(path, visited, search.unreadable):
                if not _is_photo(file):
                    search.other_files.append(file)
                elif is_drawing(file):
                    search.drawings += 1
                else:
                    search.photos.append(file)
        else:
            search.photos.append(path)
    unique: dict[tuple[str, str], Path] = {}
    folders = {folder: os.path.realpath(folder) for folder in {photo.parent for photo in search.photos}}
    for photo in search.photos:
        unique.setdefault((folders[photo.parent], photo.name), photo)
    search.photos = list(unique.values())
    return search


def relative_names(photos: Sequence[Path]) -> dict[Path, Path]:
    """Each photo's path below the folder that they all have in common."""
    absolute = {photo: Path(os.path.normpath(photo.absolute())) for photo in photos}
    root = os.path.commonpath({path.parent for path in absolute.values()})
    return {photo: path.relative_to(root) for photo, path in absolute.items()}


def as_text(path: Path) -> str:
    """The path as valid Unicode. A byte that is not UTF-8 is spelt `\\x8c`, so that different names stay different."""
    return bytes(path).decode(errors="backslashreplace")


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

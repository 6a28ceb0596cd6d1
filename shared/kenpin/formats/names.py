"""Finding the file that a name in an annotation file means."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif"),
    *(".tif", ".tiff", ".heic", ".heif", ".avif", ".mpo"),
)
_DEEPEST_ENDING = 8
_MOST_TIES = 16


def is_photo(name: str) -> bool:
    return name.lower().endswith(PHOTO_SUFFIXES)


def path_parts(name: str) -> list[str]:
    """The folders and the file of a path that any system wrote, without the steps that lead up or nowhere."""
    return [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]


def without_suffix(name: str) -> str:
    """The name less its extension, if that is a photo's: "lot.12" keeps its number."""
    return name.rpartition(".")[0] if is_photo(name) else name


class NameIndex:
    """Paths, looked up by their ends. Case and a missing extension do not matter."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self._by_ending: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in self._names:
            for ending in _endings(name):
                self._by_ending[ending].append(name)

    def find(self, name: str) -> str | None:
        """The path that shares the longest ending with the name. None if there is none, or a tie."""
        if name in self._names:
            return name
        found = next(filter(None, map(self._by_ending.get, _endings(name))), [])
        if 1 < len(found) <= _MOST_TIES:
            wanted = set(_folded(name))
            shared = [len(wanted.intersection(_folded(path))) for path in found]
            found = [path for path, count in zip(found, shared, strict=True) if count == max(shared)]
        return found[0] if len(found) == 1 else None

    def knows(self, name: str) -> bool:
        """Whether any path could be meant."""
        return _endings(name)[-1] in self._by_ending


def _folded(name: str) -> list[str]:
    return path_parts(unicodedata.normalize("NFC", name).casefold()) or [""]


def _endings(name: str) -> list[tuple[str, ...]]:
    """Longest first, down to the file's stem."""
    *folders, file = _folded(name)[-_DEEPEST_ENDING:]
    parts = (*folders, without_suffix(file))
    return [parts[start:] for start in range(len(parts))]

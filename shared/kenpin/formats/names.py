"""Finding the file that a name in an annotation file means."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif"),
    *(".tif", ".tiff", ".heic", ".heif", ".avif", ".mpo"),
)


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
        self._by_stem: defaultdict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        self._by_path: dict[str, str] = {}
        for name in dict.fromkeys(names):
            parts = _folded(name)
            self._by_stem[without_suffix(parts[-1])].append((name, parts))
            self._by_path[name] = name

    def find(self, name: str) -> str | None:
        """The path that shares the longest ending with the name. None if there is none, or a tie."""
        if name in self._by_path:
            return name
        wanted = _folded(name)
        candidates = self._by_stem.get(without_suffix(wanted[-1]), [])
        ranked = sorted(((_likeness(wanted, parts), path) for path, parts in candidates), reverse=True)
        if not ranked or (len(ranked) > 1 and ranked[0][0] == ranked[1][0]):
            return None
        return ranked[0][1]

    def knows(self, name: str) -> bool:
        """Whether any path could be meant."""
        return without_suffix(_folded(name)[-1]) in self._by_stem


def _folded(name: str) -> list[str]:
    return path_parts(unicodedata.normalize("NFC", name).casefold()) or [""]


def _likeness(a: list[str], b: list[str]) -> tuple[int, int, bool]:
    folders = list(zip(reversed(a[:-1]), reversed(b[:-1]), strict=False))
    same_ending = next((depth for depth, (x, y) in enumerate(folders) if x != y), len(folders))
    return same_ending, len(set(a[:-1]) & set(b[:-1])), a[-1] == b[-1]

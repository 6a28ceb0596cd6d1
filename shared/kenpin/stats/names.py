"""Recognising the same label or the same image under the names that different tools give it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from kenpin.errors import KenpinError

_SPACING = re.compile(r"[\s_]+")
_EXTENSION = re.compile(r"\.(jpe?g|jfif|png|bmp|gif|tiff?|webp|hei[cf]|avif|mpo)$")
# A URL's query is dropped, except `?d=`, in which Label Studio keeps the path of a local file.
_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://|/data/local-files/)(?:[^?]*\?d=([^&]*)|([^?]*))", re.IGNORECASE)


def label_key(label: str) -> str:
    """Equal for labels that differ only in case, character width or spacing (underscores included)."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", label).casefold())


def unify_labels(*sources: Iterable[str]) -> dict[str, str]:
    """Maps every label to one spelling, taken from the earliest source that has the label.

    Spellings stay apart where two sources both tell them apart, as a reader of characters does "a" and "A".
    """
    uses: defaultdict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in sources])
    for position, source in enumerate(sources):
        for label in sorted(set(source)):
            uses[label_key(label)][position].append(label)
    spelling: dict[str, str] = {}
    for per_source in uses.values():
        labels = [label for source in per_source for label in source]
        counts = Counter(labels)
        shared = {label for label, count in counts.items() if count > 1}
        first = max(next(filter(None, per_source)), key=counts.__getitem__)
        spelling |= {label: label if len(shared) > 1 and label in shared else first for label in labels}
    return spelling


def describe_spellings(spelling: dict[str, str]) -> list[str]:
    """A notice of the labels that `unify_labels` respelled, if there are any."""
    changes = [f"{old!r} as {new!r}" for old, new in sorted(spelling.items()) if old != new]
    return [f"Labels that differ only in case, spacing or width were matched: {some(changes, 20)}."] if changes else []


def match_images(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Maps each name to the known name of the same image, one to one. Names with no counterpart are left out.

    Folders, URL prefixes, extensions and case may differ; the longest common end of the path wins.
    A name that fits several images equally well is refused.
    """
    ours, theirs = set(names), set(known)
    matches = {name: name for name in ours & theirs}
    if len(matches) == min(len(ours), len(theirs)):
        return matches
    paths = {name: _path(name) for name in ours | theirs}
    taken = set(matches)
    for depth in range(min(max(len(paths[name][0]) for name in side) for side in (ours, theirs)), 0, -1):
        for form in (0, 1):
            groups: defaultdict[tuple[str, ...], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
            for position, side in enumerate((ours, theirs)):
                for name in sorted(side):
                    if len(paths[name][form]) >= depth:
                        groups[paths[name][form][-depth:]][position].append(name)
            for left, right in groups.values():
                free = [name for name in left if name not in matches], [name for name in right if name not in taken]
                if not all(free):
                    continue
                whole = any(len(paths[side[0]][form]) == depth for side in free)
                if max(map(len, free if whole else (left, right))) > 1:
                    raise KenpinError(
                        f"Cannot tell which image is which: {some(map(repr, left))} in one file and "
                        f"{some(map(repr, right))} in the other. Name them with the same folders in both."
                    )
                matches[free[0][0]] = free[1][0]
                taken.add(free[1][0])
        if len(matches) == min(len(ours), len(theirs)):
            break
    return matches


def natural_key(name: str) -> tuple[str, str]:
    """Sorts "img2" before "img10"."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name


def some(items: Iterable[str], limit: int = 5) -> str:
    """The first few items, for a message: "a, b and 3 more"."""
    listed = list(items)
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit:,} more" if len(listed) > limit else "")


def _path(name: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The parts of an image's path, with and without its extension."""
    if url := _URL.match(name):
        name = unquote(url[1] or url[2] or "")
    path = unicodedata.normalize("NFC", name).strip().casefold().replace("\\", "/")
    return tuple(path.split("/")), tuple(_EXTENSION.sub("", path).split("/"))

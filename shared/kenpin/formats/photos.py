"""Finding the photos of a data set. A name in an annotation file is looked up, never followed as a path."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from kenpin.errors import KenpinError
from kenpin.formats.archives import Archive
from kenpin.formats.names import NameIndex, is_photo, path_parts
from kenpin.formats.trees import Folder, Tree, open_tree
from kenpin.shapes.annotations import Annotations, Answer

_PHOTO_FOLDERS = ("images", "JPEGImages", "image_2")
_ANNOTATION_FOLDERS = ("annotations", "labels", "label_2")


class Photos:
    """The photos in a tree, or else those that lie directly in, or by their own path below, `beside`."""

    def __init__(self, trees: list[Tree], beside: Path | None = None) -> None:
        self._trees, self._beside = trees, beside

    @cached_property
    def homes(self) -> dict[str, Tree]:
        return {name: tree for tree in reversed(self._trees) for name in tree.names if is_photo(name)}

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex(self.homes)

    @cached_property
    def _neighbours(self) -> NameIndex:
        return (
            NameIndex(path.name for path in self._beside.iterdir() if is_photo(path.name))
            if self._beside
            else NameIndex([])
        )

    def find(self, image: str) -> tuple[Tree, str] | None:
        parts = path_parts(image)
        if self._beside and is_photo(image):
            for start in range(len(parts)):
                name = "/".join(parts[start:])
                if ":" not in parts[start] and os.path.isfile(self._beside / name):  # noqa: PTH113 (never raises)
                    return Folder(self._beside), name
        if found := self._index.find(image):
            return self.homes[found], found
        if self._beside and (found := self._neighbours.find(image)):
            return Folder(self._beside), found
        return None


@contextmanager
def open_photos(path: Path, tree: Tree | None, images: Path | None, confined: bool) -> Iterator[Photos]:
    """The photos for the data set at `path`, whose files are `tree`."""
    if images is not None:
        with open_tree(images) as given:
            if given is None:
                raise KenpinError(f"{images} is neither a folder nor a zip of photos.")
            yield Photos([given])
    elif confined or isinstance(tree, Archive):
        yield Photos([tree] if tree else [])
    elif tree:
        yield Photos([tree, *_nearby(path)])
    else:
        yield Photos(_nearby(path.parent, *(path.parent / name for name in _PHOTO_FOLDERS)), beside=path.parent)


def _nearby(folder: Path, *others: Path) -> list[Tree]:
    """Where the usual layouts keep the photos for a folder of annotations: labels/val goes with images/val."""
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 (links must stay unresolved)
    places = list(others)
    for level in (folder, folder.parent):
        if level.name.lower() in _ANNOTATION_FOLDERS:
            places += (level.with_name(name) / folder.relative_to(level) for name in _PHOTO_FOLDERS)
            places += sorted(level.parent.glob("*20[01][0-9]"))  # COCO's val2017 and the like
    return [Folder(place) for place in places if place.is_dir()]


@contextmanager
def open_images(
    path: Path, images: Path | None = None, *, confined: bool = False
) -> Iterator[Callable[[Answer], Path | None]]:
    """A function that gives the photo of an answer of the data set at `path`, or None if it is not there.

    A photo in a zip is unpacked on first use, and lasts until the block ends. The function is safe to call from
    several threads. `images` and `confined` are as for `read`.
    """
    with ExitStack() as stack:
        tree = stack.enter_context(open_tree(path))
        photos = stack.enter_context(open_photos(path, tree, images, confined))
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="kenpin-")))
        unpacked: dict[str, Path] = {}
        lock = Lock()

        def find(answer: Answer) -> Path | None:
            found = photos.find(answer.image)
            if found is None:
                return None
            home, name = found
            if isinstance(home, Folder):
                return home.root / name
            with lock:
                if name not in unpacked:
                    target = scratch / f"{len(unpacked)}{Path(name).suffix}"
                    with target.open("wb") as file:
                        home.copy(name, file)
                    unpacked[name] = target
            return unpacked[name]

        yield find


def count_photos(found: Annotations, path: Path, images: Path | None = None, *, confined: bool = False) -> int:
    """How many of the images have a photo, without unpacking any."""
    with open_tree(path) as tree, open_photos(path, tree, images, confined) as photos:
        return sum(photos.find(image) is not None for image, _ in {(a.image, a.image_id) for a in found.answers})

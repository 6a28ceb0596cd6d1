"""From a file, a folder or a zip to annotations."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from kenpin.errors import KenpinError
from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.photos import open_photos
from kenpin.formats.recognise import FORMATS, SUFFIXES, recognise
from kenpin.formats.sizes import share_sizes
from kenpin.formats.trees import Folder, open_tree
from kenpin.shapes.annotations import Annotations

_READERS = {"kenpin": ("native", "read"), "coco_results": ("coco", "read_results"), "csv": ("box_table", "read")}


def read(
    path: Path,
    *,
    images: Path | None = None,
    truth: Annotations | None = None,
    outlines: bool = True,
    confined: bool = False,
) -> Annotations:
    """The annotations in a file, a folder or a zip, in any format that Kenpin knows.

    `images` is a folder or zip of the photos, for formats that do not give their sizes. `truth` gives a COCO
    result list, or YOLO predictions, their images and label names. `outlines=False` lets a reader skip polygons
    and masks that come with a box. `confined` reads nothing beside `path`, as befits an upload.

    Call `share_sizes` on the sets before comparing them.
    """
    with _no_collection(), open_tree(path) as tree, open_photos(path, tree, images, confined) as photos:
        context = Context(tree or Folder(path.parent), photos, truth, outlines)
        found = _read_file(path.name, context) if tree is None else _read_tree(path, context)
        _refuse_repeats(found, path)
        found = replace(found, notices=context.notices.sentences())
        return share_sizes(found, truth)[0] if truth is not None else found


def _read_file(name: str, context: Context) -> Annotations:
    document = Document(context.tree, name)
    kind = recognise(document)
    if kind == "empty":
        kind = "coco_results"
    if kind is None:
        raise document.error(f"this is not an annotation file. Kenpin reads {', '.join(FORMATS.values())}.")
    return _parse(kind, document, context)


def _read_tree(path: Path, context: Context) -> Annotations:
    files: defaultdict[str | None, list[str]] = defaultdict(list)
    for name in context.tree.names:
        if name.lower().endswith(SUFFIXES):
            files[recognise(Document(context.tree, name))].append(name)
    kind = next((kind for kind in FORMATS if kind in files), None)
    if kind is None:
        raise KenpinError(f"{path} holds no annotation files. Kenpin reads {', '.join(FORMATS.values())}.")
    return Annotations.concatenate([_parse(kind, Document(context.tree, name), context) for name in files[kind]])


def _parse(kind: str, document: Document, context: Context) -> Annotations:
    module, function = _READERS.get(kind, (kind, "read"))
    found: Annotations = getattr(import_module(f"kenpin.formats.{module}"), function)(document, context)
    return found


def _refuse_repeats(found: Annotations, path: Path) -> None:
    keys = [(answer.image, answer.annotator, answer.image_id) for answer in found.answers]
    if len(set(keys)) < len(keys):
        (image, annotator, _), count = Counter(keys).most_common(1)[0]
        raise KenpinError(
            f"{path.name} has {count} answers for {image}{f' by {annotator}' if annotator else ''}. "
            "Keep one, or name each one's annotator."
        )


@contextmanager
def _no_collection() -> Iterator[None]:
    """Reading makes millions of objects and no cycles, and the collector would walk them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

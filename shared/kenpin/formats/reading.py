"""From a file, a folder or a zip to annotations."""

import gc
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePosixPath

import numpy as np

from kenpin.errors import KenpinError
from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.photos import open_photos
from kenpin.formats.recognise import FORMATS, choose_files, recognise, split_of
from kenpin.formats.sizes import share_sizes
from kenpin.formats.trees import Folder, open_tree
from kenpin.shapes.annotations import Annotations, Answer

_KNOWN = ", ".join(FORMATS.values())
_READERS = {
    "kenpin": ("native", "read"),
    "detections": ("native", "read"),
    "coco_results": ("coco", "read_results"),
    "csv": ("box_table", "read"),
}


def read(
    path: Path,
    *,
    images: Path | None = None,
    truth: Annotations | None = None,
    outlines: bool = True,
    confined: bool = False,
    backgrounds: bool = True,
) -> Annotations:
    """The annotations in a file, a folder or a zip, in any format that Kenpin knows.

    `images` is a folder or zip of the photos, for formats that do not give their sizes. `truth` gives a COCO
    result list, or YOLO predictions, their images and label names. `outlines=False` lets a reader skip polygons
    and masks that come with a box. `confined` reads nothing beside `path`, as befits an upload. `backgrounds=False`
    sets aside YOLO's rule that a photo with no label file is empty.

    Call `share_sizes` on the sets before comparing them.
    """
    with _no_collection(), np.errstate(over="ignore", invalid="ignore"), open_tree(path) as tree:
        settings = path.name if tree is None and path.suffix.lower() in (".yaml", ".yml") else None
        if settings and confined:
            raise KenpinError(f"{path.name} only describes a data set. Zip it together with the labels and photos.")
        files = Folder(path.parent) if settings else tree
        with open_photos(path.parent if settings else path, files, images, confined) as photos:
            context = Context(files or Folder(path.parent), photos, truth, outlines, backgrounds)
            if files is None:
                found = _read_file(path, context, confined)
            else:
                found = _read_tree(path, settings, context, confined)
        _refuse_repeats(found, path)
        found = replace(_tidy_labels(found), notices=context.notices.sentences())
        return found if truth is None else share_sizes(found, truth)[0]


def _read_file(path: Path, context: Context, confined: bool) -> Annotations:
    document = Document(context.tree, path.name)
    kind = recognise(document)
    if kind == "empty" and path.suffix.lower() == ".txt":
        kind = "yolo"
    if kind == "empty" and context.truth is not None:
        context.notices.add("The file has no records, so nothing was detected", path.name)
        kind = "coco_results"
    if kind == "empty":
        raise document.error("the file has no records.")
    if kind is None:
        raise document.error(f"this is not an annotation file. Kenpin reads {_KNOWN}.")
    if kind == "yolo":
        return _read_yolo([path.name], [], None if confined else path.parent, context, whole=False)
    return _parse(kind, document, context)


def _read_tree(path: Path, settings: str | None, context: Context, confined: bool) -> Annotations:
    """`settings` is the data.yaml by which the user named the data set."""
    kind, files = choose_files(context, only="yolo" if settings else None)
    if kind is None and settings:
        raise KenpinError(f"No YOLO labels lie beside or below {path}. Name the folder that holds them.")
    if kind is None:
        raise KenpinError(f"{path} holds no annotation files. Kenpin reads {_KNOWN}.")
    if kind == "yolo":
        above = path if path.is_dir() and not confined else None
        return _read_yolo(files, [settings] if settings else context.tree.names, above, context, whole=True)
    parts = [_parse(kind, Document(context.tree, name), context) for name in files]
    if kind == "coco_results":
        return Annotations.concatenate(parts)
    return Annotations.concatenate(_told_apart(_with_splits(parts, [split_of(name, kind) for name in files]), files))


def _read_yolo(files: list[str], others: list[str], above: Path | None, context: Context, whole: bool) -> Annotations:
    from kenpin.formats import yolo, yolo_classes

    return yolo.read_all(files, yolo_classes.ClassFinder(context.tree, others, above), context, whole=whole)


def _parse(kind: str, document: Document, context: Context) -> Annotations:
    module, function = _READERS.get(kind, (kind, "read"))
    found: Annotations = getattr(import_module(f"kenpin.formats.{module}"), function)(document, context)
    return found


def _with_splits(parts: list[Annotations], splits: list[str | None]) -> list[Annotations]:
    """One split alone is simply the data that the user gave, whatever its file is called."""
    if len(set(splits)) < 2:
        return parts
    return [
        replace(part, answers=tuple(replace(answer, split=split) for answer in part.answers))
        for part, split in zip(parts, splits, strict=True)
    ]


def _told_apart(parts: list[Annotations], files: list[str]) -> list[Annotations]:
    """Where files in different folders use one image name, each image is named with its folder."""
    uses = Counter((answer.image, answer.annotator) for part in parts for answer in part.answers)
    repeated = {image for (image, _), count in uses.items() if count > 1}

    def named(answer: Answer, file: str) -> Answer:
        return (
            replace(answer, image=str(PurePosixPath(file).parent / answer.image))
            if answer.image in repeated
            else answer
        )

    if not repeated:
        return parts
    return [
        replace(part, answers=tuple(named(answer, file) for answer in part.answers))
        for part, file in zip(parts, files, strict=True)
    ]


def _tidy_labels(found: Annotations) -> Annotations:
    """Differences that nobody can see make no new label: outer spaces, and how an accent is stored."""

    def tidy(name: str) -> str:
        return unicodedata.normalize("NFC", name).strip()

    names = {name: index for index, name in enumerate(dict.fromkeys(map(tidy, found.label_names)))}
    label = np.array([names[tidy(name)] for name in found.label_names], np.int64)[found.label]
    categories = tuple((category, tidy(name)) for category, name in found.categories)
    return replace(found, label_names=tuple(names), label=label, categories=categories)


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

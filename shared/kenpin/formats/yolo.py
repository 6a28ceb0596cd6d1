"""YOLO: one text file for each image, in fractions of its size."""

from dataclasses import replace
from functools import cache
from pathlib import PurePosixPath

from kenpin.errors import KenpinError
from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.names import NameIndex
from kenpin.formats.sheet import Sheet, number
from kenpin.formats.sizes import resized
from kenpin.formats.trees import Tree
from kenpin.formats.yolo_classes import Classes, ClassFinder
from kenpin.shapes.annotations import Annotations, Answer

# Far past any box that merely overhangs, and far under any that is in pixels.
_LARGEST_FRACTION = 2


def read_all(files: list[str], finder: ClassFinder, context: Context, *, whole: bool) -> Annotations:
    """`whole` says that these are all the label files, so that an image without one is empty."""
    classes = cache(lambda folder: finder.for_folder(folder) or _borrowed_classes(context))
    parts = [_read(Document(context.tree, name), classes(PurePosixPath(name).parent), context) for name in files]
    found = Annotations.concatenate(parts)
    truth = {each.image: each for each in context.truth.answers} if context.truth is not None else {}
    in_truth = NameIndex(truth)
    answers = [_sized(answer, truth.get(in_truth.find(answer.image) or ""), context) for answer in found.answers]
    found = resized(found, tuple(answers))
    if not whole:
        return found
    if truth:  # A model writes no file for an image in which it finds nothing.
        labelled = {in_truth.find(answer.image) for answer in answers}
        empty = [replace(each, annotator=None) for name, each in truth.items() if name not in labelled]
    else:
        empty = _backgrounds(answers, context) if context.backgrounds else []
    return replace(found, answers=(*found.answers, *empty))


def _borrowed_classes(context: Context) -> Classes | None:
    declared = list(dict.fromkeys(name for _, name in context.truth.categories)) if context.truth is not None else []
    if not declared:
        context.notices.add("No data.yaml or classes.txt names the classes", "their numbers are the labels")
        return None
    first = ", ".join(f"{index} is {name}" for index, name in enumerate(declared[:3]))
    context.notices.add("No data.yaml or classes.txt names the classes, so the truth's order is used", first)
    return Classes(dict(enumerate(declared)))


def _read(document: Document, classes: Classes | None, context: Context) -> Annotations:
    sheet = Sheet(document, context)
    # The photo of labels/val/a.txt is images/val/a.jpg.
    head, labels, tail = f"/{document.name.rpartition('.')[0] or document.name}".rpartition("/labels/")
    sheet.begin(Answer((f"{head}/images/{tail}" if labels else tail).lstrip("/"), fractional=True))
    for position, line in enumerate(document.text.splitlines(), 1):
        if fields := line.partition("#")[0].split():
            with sheet.at(f"line {position}"):
                _add([number(field, "a field") for field in fields], classes, sheet)
    return sheet.finish(classes.names.values() if classes else ())


def _add(fields: list[float], classes: Classes | None, sheet: Sheet) -> None:
    index, *values = fields
    if len(values) < 4 or not index.is_integer() or index < 0:
        raise ValueError("expected a class number, then a box (x, y, width, height) or the points of a polygon")
    label = classes.names.get(int(index)) if classes else str(int(index))
    if label is None:
        raise ValueError(f"class {int(index)} has no name. List every class in data.yaml or classes.txt")
    if classes and classes.has_keypoints and len(values) > 5:
        sheet.notice("Keypoints were left out, and their boxes kept")
        values = values[:4]
    score = values.pop() if len(values) % 2 else None
    if max(map(abs, values)) >= _LARGEST_FRACTION:
        raise ValueError("YOLO's coordinates are fractions of the image, from 0 to 1, and these are not")
    if len(values) == 4:
        x, y, width, height = values
        sheet.add(label, (x - width / 2, y - height / 2, x + width / 2, y + height / 2), score=score)
    else:
        sheet.add_polygon(label, values, score=score)


def _sized(answer: Answer, known: Answer | None, context: Context) -> Answer:
    if known and known.width and known.height:
        return Answer(known.image, known.width, known.height)
    photo = context.photos.find(answer.image) or context.photos.find(f"{answer.image}.jpg")  # a.png.jpg
    if photo is None and known is None:
        context.notices.add("No photo gives the size of these images, so their boxes are fractions", answer.image)
    return _from_photo(*photo, context) if photo else answer


def _from_photo(home: Tree, name: str, context: Context) -> Answer:
    from kenpin.vision.images import probe

    try:
        info = probe(home.read(name))
    except KenpinError:
        context.notices.add("These photos cannot be read, so their boxes are fractions", name)
        return Answer(name, fractional=True)
    return Answer(name, info.width, info.height)


def _backgrounds(answers: list[Answer], context: Context) -> list[Answer]:
    """By YOLO's rule, a photo among labelled ones that has no label file shows nothing."""
    labelled = {answer.image for answer in answers}
    folders = {name.rpartition("/")[0] for name in labelled & context.photos.homes.keys()}
    empty = []
    for name, home in context.photos.homes.items():
        if name not in labelled and name.rpartition("/")[0] in folders:
            context.notices.add("Photos with no label file count as empty", name)
            empty.append(_from_photo(home, name, context))
    return empty

"""COCO: a complete file, with annotators if it has `rater_id`, or a result list."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import msgspec
import numpy as np
from msgspec import Raw, Struct
from numpy.typing import ArrayLike

from kenpin.errors import KenpinError
from kenpin.formats.checks import checked
from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.json_shapes import (
    CAPPED,
    NO_BOX,
    Id,
    Rle,
    Side,
    bounds,
    box_array,
    optional,
    scores,
    to_mask,
    to_polygon,
)
from kenpin.formats.names import path_parts, without_suffix
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.masks import mask_area
from kenpin.shapes.outlines import Mask, Polygon

_BATCH_RECORDS = 4000
_NO_OUTLINE = Raw(b"null")
_decode_outline = msgspec.json.Decoder(list[list[float] | float] | Rle | None, strict=False).decode


class _Image(Struct, gc=False):
    id: Id
    file_name: str | None = None
    coco_url: str | None = None  # all that LVIS gives
    width: Side | None = None
    height: Side | None = None
    rater_list: list[Id] | None = None
    capped: bool = False


class _Category(Struct, gc=False):
    id: Id
    name: Id


class _Object(Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, ...] | None = None
    score: float | None = None
    segmentation: Raw = _NO_OUTLINE
    area: float | None = None
    iscrowd: bool | float | None = None
    difficult: bool | None = None
    rater_id: Id | None = None


class _File(Struct):
    images: list[_Image]
    annotations: list[_Object] = []
    categories: list[_Category] = []


def read(document: Document, context: Context) -> Annotations:
    if len(document.records) > 1:
        raise document.error("it holds several COCO files, one after another.")
    file = document.decode(document.records[0], _File)
    names: dict[str, str] = {}
    for category in file.categories:
        if names.setdefault(str(category.id), str(category.name)) != str(category.name):
            raise document.error(f"two categories have the id {category.id}.")
    answers = _answers(file, document, context)
    index = {(each.image_id, each.annotator): position for position, each in enumerate(answers)}

    def place(row: int) -> str:
        return document.at(f"annotation {row + 1} (image_id {file.annotations[row].image_id})")

    answer = [index.get((str(each.image_id), _text(each.rater_id)), -1) for each in file.annotations]
    labels = [names.get(str(each.category_id)) for each in file.annotations]
    if -1 in answer:
        raise KenpinError(f'{place(answer.index(-1))}: "images" has no such id.')
    if None in labels:
        row = labels.index(None)
        raise KenpinError(f'{place(row)}: "categories" has no id {file.annotations[row].category_id}.')
    found = _gathered(file.annotations, answers, answer, list(map(str, labels)), place, context, names.values())
    return replace(found, categories=tuple(names.items()))


def _answers(file: _File, document: Document, context: Context) -> list[Answer]:
    drew: defaultdict[str, dict[str | None, None]] = defaultdict(dict)
    rated = any(each.rater_id is not None for each in file.annotations)
    if rated:
        for each in file.annotations:
            drew[str(each.image_id)][_text(each.rater_id)] = None
    answers: list[Answer] = []
    seen: dict[str, _Image] = {}
    for image in file.images:
        image_id = str(image.id)
        if image_id in seen:
            if seen[image_id] != image:
                raise document.error(f"two images have the id {image_id}.")
            continue
        seen[image_id] = image
        name = image.file_name or (image.coco_url or image_id).rpartition("/")[2]
        if image.capped:
            context.notices.add(CAPPED, document.at(name))
        raters = dict.fromkeys(map(_text, image.rater_list or ())) | drew.get(image_id, {})
        if rated and not raters:
            context.notices.add('Images with no objects and no "rater_list" have no answer', document.at(name))
            continue
        answers += (
            Answer(name, image.width or None, image.height or None, rater, image_id) for rater in raters or [None]
        )
    return answers


def read_results(document: Document, context: Context) -> Annotations:
    """A result list names images and categories only by the ids of the truth. Each image of that has an answer."""
    known = _KnownImages(context.truth, document)
    names: dict[str | None, str] = {}
    for category, name in context.truth.categories if context.truth is not None else ():
        if category is not None and names.setdefault(category, name) != name:
            raise document.error(f"category_id {category} has two names in the truth. Give one COCO file as the truth.")
    parts = []
    for number, batch in enumerate(document.batches(_Object, _BATCH_RECORDS)):

        def place(row: int, start: int = number * _BATCH_RECORDS, batch: list[_Object] = batch) -> str:
            return document.at(f"record {start + row + 1} (image_id {batch[row].image_id})")

        image_ids, category_ids = [each.image_id for each in batch], [each.category_id for each in batch]
        local = {image_id: position for position, image_id in enumerate(dict.fromkeys(image_ids))}
        label = {category: names.get(str(category), str(category)) for category in dict.fromkeys(category_ids)}
        for unnamed in [str(each) for each in label if str(each) not in names]:
            names[unnamed] = unnamed
            context.notices.add("No COCO truth names these categories, so their ids are the labels", unnamed)
        # Only the images of this batch are checked with it; the rows are then pointed at the whole list.
        used = np.array([known.position(str(image_id)) for image_id in local], np.int64)
        answer = np.fromiter(map(local.__getitem__, image_ids), np.int64, len(batch))
        labels = list(map(label.__getitem__, category_ids))
        part = _gathered(batch, [known.answers[each] for each in used], answer, labels, place, context)
        parts.append(replace(part, answers=(), answer=used[part.answer]))
    return replace(Annotations.concatenate(parts), answers=tuple(known.answers))


class _KnownImages:
    """The images of the truth by id. Where it has no ids, tools write the file's stem, or the number that this is."""

    def __init__(self, truth: Annotations | None, document: Document) -> None:
        images = {(each.image, each.image_id): each for each in truth.answers} if truth is not None else {}
        self.answers = [Answer(each.image, each.width, each.height, image_id=each.image_id) for each in images.values()]
        self._document = document
        self._by_id: defaultdict[str | None, list[int]] = defaultdict(list)
        self._by_name: defaultdict[str, list[int]] = defaultdict(list)
        for position, each in enumerate(self.answers):
            self._by_id[each.image_id].append(position)
            self._by_name[_stem(each.image)].append(position)

    def position(self, image_id: str) -> int:
        found = self._by_id.get(image_id)
        if not found:
            # A number that is not an id of the truth is another image, even if some file has that name.
            named = self._by_name.get(_stem(image_id), [])
            found = [each for each in named if self.answers[each].image_id is None or not image_id.isdecimal()]
        if len(found) > 1:
            first, second = (self.answers[each].image for each in found[:2])
            raise self._document.error(f"image_id {image_id} could be {first} or {second}. Give one file as the truth.")
        if not found:
            found = self._by_id[image_id] = [len(self.answers)]
            self.answers.append(Answer(image_id, image_id=image_id))
        return found[0]


def _stem(name: str) -> str:
    stem = without_suffix((path_parts(name) or [""])[-1])
    return stem.lstrip("0") if stem.isdecimal() else stem


def _text(value: Id | None) -> str | None:
    return None if value is None else str(value)


def _gathered(
    objects: list[_Object],
    answers: list[Answer],
    answer: ArrayLike,
    labels: list[str],
    place: Callable[[int], str],
    context: Context,
    label_names: Iterable[str] = (),
) -> Annotations:
    given = [each.bbox or NO_BOX for each in objects]
    if set(map(len, given)) - {4}:
        row = next(row for row, box in enumerate(given) if len(box) != 4)
        raise KenpinError(f'{place(row)}: "bbox" is not [x, y, width, height].')
    boxes = box_array(given)
    boxes[:, 2:] += boxes[:, :2]
    found = Annotations.from_columns(
        answers, answer, labels, boxes, scores=scores([each.score for each in objects]), label_names=label_names
    )
    if any(each.area is not None or each.iscrowd or each.difficult for each in objects):
        found.areas[:] = optional([each.area for each in objects])
        found.crowd[:] = [bool(each.iscrowd) for each in objects]
        found.difficult[:] = [each.difficult is True for each in objects]
    for row in [row for row, each in enumerate(objects) if each.segmentation is not _NO_OUTLINE]:
        boxless = not any(objects[row].bbox or ())  # some tools write four zeros beside an outline
        if context.outlines or boxless:
            shape = _outline(objects[row].segmentation, answers[found.answer[row]], row, place, context)
            found.shapes[row] = shape
            if boxless and shape:
                found.boxes[row] = bounds(shape)
                if isinstance(shape, Mask) and np.isnan(found.areas[row]):
                    found.areas[row] = mask_area(shape)
    return checked(found, place, context.notices)


def _outline(raw: Raw, image: Answer, row: int, place: Callable[[int], str], context: Context) -> Polygon | Mask | None:
    try:
        found = _decode_outline(raw)
        if isinstance(found, Rle):
            return to_mask(found, image.height, image.width)
        if not found or found == [[]]:
            return None
        parts = [found] if isinstance(found[0], float) else found
        polygon = to_polygon(parts)
        if polygon is None or len(polygon.parts) < len(parts):
            context.notices.add("Polygon parts of under three points could not be used", place(row))
        return polygon
    except (ValueError, TypeError, msgspec.DecodeError) as error:
        raise KenpinError(f'{place(row)}: "segmentation" cannot be used: {error}.') from error

"""The annotation files of an exported data set. Each function yields a file's bytes a piece at a time."""

import json
import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from typing import Any

import msgspec
import numpy as np

from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.arrays import Ints
from kenpin.shapes.masks import mask_area, rasterise, to_rle
from kenpin.shapes.outlines import Cuboid, Mask, Polygon

Json = dict[str, Any]


def kenpin_lines(found: Annotations) -> Iterator[bytes]:
    for answer, rows in zip(found.answers, found.rows_by_answer(), strict=True):
        record = _given(image=answer.image, width=answer.width, height=answer.height, annotator=answer.annotator)
        yield msgspec.json.encode(record | {"objects": [_kenpin_object(found, row) for row in rows.tolist()]}) + b"\n"


def _kenpin_object(found: Annotations, row: int) -> Json:
    shape, box = found.shapes[row], found.boxes[row].tolist()
    parts = [part.tolist() for part in shape.parts] if isinstance(shape, Polygon) else None
    return _given(
        label=found.label_names[found.label[row]],
        box=None if math.isnan(box[0]) else box,
        polygon=parts[0] if parts and len(parts) == 1 else parts,
        mask=to_rle(shape) if isinstance(shape, Mask) else None,
        cuboid=shape if isinstance(shape, Cuboid) else None,
        confidence=_number(found.scores[row]),
        crowd=bool(found.crowd[row]) or None,
        difficult=bool(found.difficult[row]) or None,
        area=_number(found.areas[row]),
    )


def coco_file(found: Annotations, info: Json | None = None, capped: Container[str] = ()) -> Iterator[bytes]:
    """In ASCII, because pycocotools opens a file in the system's encoding. `capped` names images that reached a cap."""
    images: defaultdict[tuple[str, str | None], list[Answer]] = defaultdict(list)
    for answer in found.answers:
        images[answer.image, answer.image_id].append(answer)
    image_ids = dict(zip(images, _ids([image_id for _, image_id in images]), strict=True))
    declared = {name: category for category, name in found.categories}
    category_ids = _ids([declared.get(name) for name in found.label_names])
    categories = [{"id": each, "name": name} for each, name in zip(category_ids, found.label_names, strict=True)]

    def image(key: tuple[str, str | None]) -> Json:
        first, raters = images[key][0], [each.annotator for each in images[key] if each.annotator is not None]
        named = _given(id=image_ids[key], file_name=first.image, width=first.width, height=first.height)
        return named | _given(rater_list=raters or None, capped=first.image in capped or None)

    def annotation(row: int) -> Json:
        answer = found.answers[found.answer[row]]
        ids = {"id": row + 1, "image_id": image_ids[answer.image, answer.image_id]}
        return ids | {"category_id": category_ids[found.label[row]]} | _coco_object(found, row, answer)

    yield f'{{"info":{json.dumps(info or {})},"licenses":[],"categories":{json.dumps(categories)},\n"images":'.encode()
    yield from _json_list(map(image, images))
    yield b',\n"annotations":'
    yield from _json_list(map(annotation, range(len(found))))
    yield b"}\n"


def _coco_object(found: Annotations, row: int, answer: Answer) -> Json:
    shape, (x1, y1, x2, y2) = found.shapes[row], found.boxes[row].tolist()
    outline: object = to_rle(shape) if isinstance(shape, Mask) else None
    if isinstance(shape, Polygon):
        outline = [part.ravel().tolist() for part in shape.parts]
    area = _number(found.areas[row])
    if area is None:
        if isinstance(shape, Polygon) and answer.width and answer.height:
            shape = rasterise(shape, answer.height, answer.width)
        area = mask_area(shape) if isinstance(shape, Mask) else (x2 - x1) * (y2 - y1)
    return _given(
        bbox=[x1, y1, x2 - x1, y2 - y1],
        area=area,
        iscrowd=int(found.crowd[row]),
        segmentation=outline,
        score=_number(found.scores[row]),
        difficult=bool(found.difficult[row]) or None,
        rater_id=answer.annotator,
    )


def _ids(given: list[str | None]) -> list[int]:
    """The ids that the data came with, so that its result lists still fit. New ones unless all are distinct numbers."""
    numbers = [int(each) for each in given if each and each.isdecimal() and len(each) < 19]
    return numbers if len(set(numbers)) == len(given) else list(range(1, len(given) + 1))


def yolo_lines(found: Annotations, answer: Answer, rows: Ints, *, polygons: bool) -> Iterator[bytes]:
    size = np.array([1, 1] if answer.fractional else [answer.width, answer.height], np.float64)
    if polygons:
        points = [np.clip(shape.parts[0] / size, 0, 1).ravel().tolist() for shape in found.shapes[rows]]
    else:
        start, end = np.clip(found.boxes[rows].reshape(-1, 2, 2) / size, 0, 1).swapaxes(0, 1)
        points = np.hstack([(start + end) / 2, end - start]).tolist()
    for label, values in zip(found.label[rows].tolist(), points, strict=True):
        yield f"{label} {' '.join(f'{value:.8f}' for value in values)}\n".encode()


def yolo_settings(label_names: Iterable[str], splits: set[str]) -> Iterator[bytes]:
    import yaml

    folders = {split: f"images/{split}" for split in ("train", "val", "test") if split in splits}
    # Trainers insist on both.
    fallback = next(iter(folders.values()), "images/train")
    settings = {"train": fallback, "val": fallback} | folders | {"names": dict(enumerate(label_names))}
    yield yaml.safe_dump(settings, allow_unicode=True, sort_keys=False).encode()


def _json_list(items: Iterable[Json]) -> Iterator[bytes]:
    yield b"["
    for position, item in enumerate(items):
        yield (b",\n" if position else b"\n") + json.dumps(item, separators=(",", ":")).encode()
    yield b"]"


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)

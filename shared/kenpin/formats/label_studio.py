"""Label Studio's JSON export: tasks, each with the answers of one or more annotators."""

import re
from collections import Counter, defaultdict
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
from msgspec import Struct, field

from kenpin.formats.context import Context
from kenpin.formats.documents import Document
from kenpin.formats.json_shapes import Id, Side
from kenpin.formats.names import is_photo
from kenpin.formats.sheet import Sheet, corners, ellipse, turned
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.arrays import Bools

_UPLOAD = re.compile(r"(?:.*/)?upload/(?:\d+/)?((?:[0-9a-f]{8}-)?([^/]+))")


class _Value(Struct):
    """Positions are in percent of the image."""

    x: float = np.nan
    y: float = np.nan
    width: float = np.nan
    height: float = np.nan
    x_radius: float = field(default=np.nan, name="radiusX")
    y_radius: float = field(default=np.nan, name="radiusY")
    rotation: float | None = None
    points: list[tuple[float, float]] = []
    rle: list[int] = []
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    ellipselabels: list[str] = []
    brushlabels: list[str] = []
    labels: list[str] = []
    choices: list[Any] = []

    def names(self) -> list[str]:
        return self.rectanglelabels or self.polygonlabels or self.ellipselabels or self.brushlabels or self.labels


class _Result(Struct):
    type: str
    id: Id | None = None
    value: _Value = field(default_factory=_Value)
    original_width: Side | None = None
    original_height: Side | None = None
    score: float | None = None


class _User(Struct):
    id: Id | None = None
    email: str | None = None


class _Work(Struct):
    result: list[_Result] = []
    completed_by: Id | _User | None = None
    was_cancelled: bool = False
    updated_at: str | None = None
    score: float | None = None


class _Task(Struct):
    data: dict[str, Any]
    id: Id | None = None
    annotations: list[_Work] = []
    completions: list[_Work] = []
    predictions: list[_Work | Id] = []


def read(document: Document, context: Context) -> Annotations:
    sheet = Sheet(document, context)
    tasks = [task for batch in document.batches(_Task, 1000) for task in batch]
    by_people = any(task.annotations or task.completions for task in tasks)
    names = [_image_names(task, position, document) for position, task in enumerate(tasks, 1)]
    uploads = Counter(plain for _, plain in set(names))
    for position, (task, (stored, plain)) in enumerate(zip(tasks, names, strict=True), 1):
        image = stored if stored == plain or uploads[plain] > 1 or context.photos.find(stored) else plain
        where = f"task {position if task.id is None else task.id}"
        works = task.annotations + task.completions if by_people else task.predictions
        with sheet.at(where):
            latest = _latest([work for work in works if isinstance(work, _Work) and not work.was_cancelled], sheet)
        sizes = ((each.original_width, each.original_height) for work in latest.values() for each in work.result)
        width, height = next(filter(all, sizes), (None, None))
        for annotator, work in latest.items():
            with sheet.at(where):
                unsized = width is None and any(each.result for each in latest.values())
                sheet.begin(Answer(image, width, height, annotator, fractional=unsized))
            regions = defaultdict(list)
            for number, result in enumerate(work.result, 1):
                regions[number if result.id is None else result.id].append(result)
            for region, results in regions.items():
                with sheet.at(f"{where}, region {region}"):
                    _add(results, work, by_people, sheet)
    return sheet.finish()


def _image_names(task: _Task, position: int, document: Document) -> tuple[str, str]:
    """The name as stored, and without the random prefix that an upload gets."""
    texts = [value for value in task.data.values() if isinstance(value, str)]
    address = task.data.get("image") or next((text for text in texts if is_photo(text.split("?")[0])), None)
    address = address or next(iter(texts), None)
    if not isinstance(address, str):
        raise document.error('its "data" does not name one image.', f"record {position}")
    if re.match(r"\w+://[^\[\]]*$|/data/", address):
        url = urlsplit(address.replace("://", ":///", 1) if not address.startswith("http") else address)
        address = parse_qs(url.query).get("d", [unquote(url.path)])[0]
    upload = _UPLOAD.fullmatch(address)
    return (upload[1], upload[2]) if upload else (address.lstrip("/"),) * 2


def _latest(works: list[_Work], sheet: Sheet) -> dict[str | None, _Work]:
    latest = {}
    for work in sorted(works, key=lambda work: work.updated_at or ""):
        user = work.completed_by
        name = (user.email or user.id) if isinstance(user, _User) else user
        latest[None if name is None else str(name)] = work
    if len(latest) < len(works):
        sheet.notice("Only the latest of one annotator's answers to a task was kept")
    if not latest:
        sheet.notice("Tasks that were skipped or never annotated have no answer")
    return latest


def _add(results: list[_Result], work: _Work, by_people: bool, sheet: Sheet) -> None:
    """The results of one region: its shape, and perhaps its label apart."""
    shapes = [
        each for each in results if each.type.removesuffix("labels") in ("rectangle", "polygon", "ellipse", "brush")
    ]
    if not shapes:
        sheet.skip(results[0].type)
    for result in shapes:
        labels = result.value.names() or next(filter(None, (each.value.names() for each in results)), [])
        labels = labels or [str(choice) for each in results for choice in each.value.choices]
        if len(labels) > 1:
            sheet.notice("Only the first label of a region with several was kept")
        # A score on a person's answer is left over from the prediction that they started from.
        score = None if by_people else work.score if result.score is None else result.score
        _add_shape(result, labels[0] if labels else "", score, sheet)


def _add_shape(result: _Result, label: str, score: float | None, sheet: Sheet) -> None:
    value, width, height = result.value, sheet.answer.width or 1, sheet.answer.height or 1
    if value.rotation and sheet.answer.fractional:
        raise ValueError("a turned shape needs original_width and original_height")
    x, y = value.x * width / 100, value.y * height / 100
    if result.type.startswith("rectangle"):
        box = (x, y, x + value.width * width / 100, y + value.height * height / 100)
        if value.rotation:
            sheet.add_polygon(label, turned(corners(box), value.rotation, x, y), score=score)
        else:
            sheet.add(label, box, score=score)
    elif result.type.startswith("polygon"):
        sheet.add_polygon(label, [(u * width / 100, v * height / 100) for u, v in value.points], score=score)
    elif result.type.startswith("ellipse"):
        points = ellipse(x, y, value.x_radius * width / 100, value.y_radius * height / 100)
        sheet.add_polygon(label, turned(points, value.rotation or 0, x, y), score=score)
    else:
        sheet.add_mask(label, _brush(bytes(value.rle), *sheet.mask_size()), score=score)


def _brush(packed: bytes, height: int, width: int) -> Bools:
    """A brush stroke is the RGBA bytes of the whole image, in runs that are packed bit by bit."""
    bits, position = f"{int.from_bytes(packed):0{8 * len(packed)}b}", 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise ValueError("the brush mask is cut short")
        return int(bits[position - count : position], 2)

    total, word, run_sizes = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if total != 4 * height * width:
        raise ValueError(f"the brush mask does not fit a {width}x{height} image")
    painted, done = np.zeros(height * width, bool), 0
    while done < total:
        repeated, length = take(1), take(run_sizes[take(2)]) + 1
        for run in [length] if repeated else [1] * length:
            if take(word) > 127:
                painted[done // 4 : (done + run) // 4] = True  # the pixels whose alpha byte is in the run
            done += run
    return painted.reshape(height, width)

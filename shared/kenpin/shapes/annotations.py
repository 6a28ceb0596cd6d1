"""The one in-memory form of every annotation file, of truth and of detections alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from kenpin.shapes.arrays import Bools, Floats, Ints, Objects
from kenpin.shapes.detections import Detections
from kenpin.shapes.outlines import Shape

_COLUMNS = ("answer", "label", "boxes", "scores", "crowd", "difficult", "areas", "shapes")


@dataclass(frozen=True, slots=True)
class Answer:
    """That someone, or a model, looked at an image. An answer with no objects says "nothing here"."""

    image: str
    width: int | None = None
    height: int | None = None
    annotator: str | None = None
    # The file's own id for the image, as opaque text. A COCO result list names images by it alone.
    image_id: str | None = None
    # The coordinates are fractions of an image whose size is unknown: YOLO labels without their photos.
    # Pass sets through `kenpin.formats.share_sizes` before comparing them.
    fractional: bool = False
    # The split of a data set that the annotation file belongs to: "train", "val" or "test".
    split: str | None = field(default=None, compare=False)


@dataclass(frozen=True, eq=False)
class Annotations:
    """Answers, and their objects as column arrays with one row per object.

    Boxes are `[x1, y1, x2, y2]` in pixels of the upright image. Every object has one: that of an outline
    bounds it, and that of a cuboid is NaN unless the file gives one.
    """

    answers: tuple[Answer, ...]
    label_names: tuple[str, ...]
    answer: Ints  # index into `answers`
    label: Ints  # index into `label_names`
    boxes: Floats
    scores: Floats  # NaN where none is given
    crowd: Bools  # a COCO crowd region
    difficult: Bools  # VOC's flag
    areas: Floats  # the area that the file states (COCO's size classes use it), otherwise NaN
    shapes: Objects  # a Polygon, Mask or Cuboid, or None for a plain box
    notices: tuple[str, ...] = ()  # what was mended or could not be used, with file and record named
    # The (id, name) of each class that the file declares, in its order. Only `kenpin.formats` looks at it.
    categories: tuple[tuple[str | None, str], ...] = ()

    @classmethod
    def from_columns(
        cls,
        answers: Iterable[Answer],
        answer: ArrayLike,
        labels: Sequence[str],
        boxes: ArrayLike,
        *,
        scores: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
        difficult: ArrayLike | None = None,
        areas: ArrayLike | None = None,
        shapes: Iterable[Shape | None] | None = None,
        label_names: Iterable[str] = (),
    ) -> Self:
        """Objects whose labels are given by name. `label_names` come first, whether or not they are used."""
        names = tuple(dict.fromkeys([*label_names, *dict.fromkeys(labels)]))
        index = {name: position for position, name in enumerate(names)}
        count = len(labels)
        return cls(
            tuple(answers),
            names,
            np.asarray(answer, np.int64),
            np.fromiter(map(index.__getitem__, labels), np.int64, count),
            np.asarray(boxes, np.float64).reshape(count, 4),
            np.full(count, np.nan) if scores is None else np.asarray(scores, np.float64),
            np.zeros(count, bool) if crowd is None else np.asarray(crowd, bool),
            np.zeros(count, bool) if difficult is None else np.asarray(difficult, bool),
            np.full(count, np.nan) if areas is None else np.asarray(areas, np.float64),
            np.full(count, None, object) if shapes is None else np.fromiter(shapes, object, count),
        )

    @classmethod
    def from_detections(cls, found: Iterable[tuple[Answer, Detections]], label_names: Iterable[str] = ()) -> Self:
        """One answer for each pair. A score of NaN says that the object has none."""
        pairs = list(found)
        return cls.from_columns(
            [answer for answer, _ in pairs],
            np.repeat(np.arange(len(pairs)), np.array([len(each) for _, each in pairs], np.int64)),
            [label for _, each in pairs for label in each.labels.tolist()],
            np.concatenate([np.empty((0, 4)), *(each.boxes for _, each in pairs)]),
            scores=np.concatenate([np.empty(0), *(each.scores for _, each in pairs)]),
            label_names=label_names,
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """All the answers of all the parts, in order. Labels of the same name become one."""
        if len(parts) <= 1:
            return parts[0] if parts else cls.from_detections([])
        vocabularies = dict.fromkeys(part.label_names for part in parts)
        names = tuple(dict.fromkeys(name for each in vocabularies for name in each))
        index = {name: position for position, name in enumerate(names)}
        renumber = {each: np.array([index[name] for name in each], np.int64) for each in vocabularies}
        starts = accumulate((len(part.answers) for part in parts), initial=0)
        declared = dict.fromkeys(part.categories for part in parts)
        return cls(
            answers=tuple(answer for part in parts for answer in part.answers),
            label_names=names,
            answer=np.concatenate([part.answer + start for part, start in zip(parts, starts, strict=False)]),
            label=np.concatenate([renumber[part.label_names][part.label] for part in parts]),
            notices=tuple(dict.fromkeys(notice for part in parts for notice in part.notices)),
            categories=tuple(dict.fromkeys(category for each in declared for category in each)),
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS[2:]},
        )

    def __len__(self) -> int:
        return len(self.answer)

    def select(self, rows: Bools | Ints) -> Self:
        """The same answers with only these objects."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def rows_by_answer(self) -> list[Ints]:
        """For each answer, the rows of its objects."""
        ends = np.cumsum(np.bincount(self.answer, minlength=len(self.answers)))
        return np.split(np.argsort(self.answer, kind="stable"), ends)[:-1]

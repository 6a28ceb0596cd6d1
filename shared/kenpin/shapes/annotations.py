"""The one in-memory form of every annotation file, of truth and of detections alike."""

from dataclasses import dataclass, replace
from typing import Self

from kenpin.shapes.arrays import Bools, Floats, Ints, Objects


@dataclass(frozen=True, slots=True)
class Answer:
    """That someone, or a model, looked at an image. An answer with no objects says "nothing here"."""

    image: str
    width: int | None = None
    height: int | None = None
    annotator: str | None = None
    # The file's own id for the image, as opaque text. A COCO result list names images by it alone.
    image_id: str | None = None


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

    def __len__(self) -> int:
        return len(self.answer)

    def select(self, rows: Bools | Ints) -> Self:
        """The same answers with only these objects."""
        columns = ("answer", "label", "boxes", "scores", "crowd", "difficult", "areas", "shapes")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

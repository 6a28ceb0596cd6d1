"""Giving pixels to labels that are fractions of an image of unknown size."""

from dataclasses import replace

import numpy as np

from kenpin.errors import KenpinError
from kenpin.formats.names import NameIndex
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.outlines import Polygon


def share_sizes(*sets: Annotations) -> tuple[Annotations, ...]:
    """The sets in units that can be compared: each fractional answer takes its image's size from any other set.

    Answers that are fractional in every set stay so, since stretching an axis changes no IoU. An image that has
    fractions in one set, and pixels but no size in another, is refused.
    """
    if not any(answer.fractional for each in sets for answer in each.answers):
        return sets
    in_pixels = [answer for each in sets for answer in each.answers if not answer.fractional]
    sized = {answer.image: answer for answer in in_pixels if answer.width and answer.height}
    with_size, with_pixels = NameIndex(sized), NameIndex(answer.image for answer in in_pixels)

    def size_of(answer: Answer) -> Answer:
        if not answer.fractional:
            return answer
        if (name := with_size.find(answer.image)) is not None:
            return replace(answer, width=sized[name].width, height=sized[name].height, fractional=False)
        if with_pixels.knows(answer.image):
            raise KenpinError(
                f"The labels of {answer.image} are fractions of the image in one set and pixels in another, "
                "and neither gives its size for certain. Say where the photos are (--images)."
            )
        return answer

    return tuple(resized(each, tuple(map(size_of, each.answers))) for each in sets)


def resized(found: Annotations, answers: tuple[Answer, ...]) -> Annotations:
    """With these answers, and in pixels wherever they give a size to one that was fractional."""
    pairs = zip(found.answers, answers, strict=True)
    factors = [(1, 1) if new.fractional == old.fractional else (new.width, new.height) for old, new in pairs]
    scale = np.array(factors, np.float64).reshape(-1, 2)[found.answer]
    shapes = found.shapes.copy()
    for row, shape in enumerate(shapes):
        if isinstance(shape, Polygon):
            shapes[row] = Polygon(tuple(part * scale[row] for part in shape.parts))
    return replace(found, answers=answers, boxes=found.boxes * np.tile(scale, 2), shapes=shapes)

"""Fitting a photo into a model's input without distorting it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from kenpin.shapes.arrays import Floats
from kenpin.vision.images import Pixels

GREY = (114, 114, 114)
# Height and width, as shares of the longer side: a camera held level or upright, video, and what is left.
CANVASES = ((3 / 4, 1), (1, 3 / 4), (9 / 16, 1), (1, 1))

Size = tuple[int, int]  # height, width


@dataclass(frozen=True, slots=True, eq=False)
class Letterbox:
    pixels: Pixels
    offset: tuple[int, int]
    scale: tuple[float, float]

    def undo(self, boxes: Floats) -> Floats:
        """Boxes in the model's input, as boxes in the photo."""
        return (boxes - np.array(self.offset * 2, np.float64)) / np.array(self.scale * 2, np.float64)


def canvases(size: Size, stride: int | None) -> list[Size]:
    """The input sizes for a model that takes any multiple of `stride`. They are few, so that each can be compiled."""
    if stride is None:
        return [size]

    sizes = np.minimum(np.multiply(CANVASES, max(size)), size)
    return list(dict.fromkeys(map(tuple, (np.ceil(sizes / stride).astype(int) * stride).tolist())))


def letterbox(pixels: Pixels, size: Size, choices: Sequence[Size], *, centred: bool = True) -> Letterbox:
    """Scale the photo to fit `size`, and pad it to the smallest of the canvases that holds it."""
    height, width = pixels.shape[:2]
    ratio = min(size[0] / height, size[1] / width)
    rows, columns = max(1, round(height * ratio)), max(1, round(width * ratio))
    if (rows, columns) != (height, width):
        pixels = np.asarray(cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_LINEAR), np.uint8)
    canvas = min((canvas for canvas in choices if canvas[0] >= rows and canvas[1] >= columns), key=math.prod)
    tall, wide = canvas[0] - rows, canvas[1] - columns
    top, left = (tall // 2, wide // 2) if centred else (0, 0)
    padded = cv2.copyMakeBorder(pixels, top, tall - top, left, wide - left, cv2.BORDER_CONSTANT, value=GREY)
    return Letterbox(np.asarray(padded, np.uint8), (left, top), (columns / width, rows / height))

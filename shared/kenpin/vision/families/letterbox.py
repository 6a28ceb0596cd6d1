"""Fitting a photo into a model's input without distorting it."""

from dataclasses import dataclass

import cv2
import numpy as np

from kenpin.shapes.arrays import Floats
from kenpin.vision.images import Pixels

GREY = (114, 114, 114)


@dataclass(frozen=True, slots=True, eq=False)
class Letterbox:
    pixels: Pixels
    offset: tuple[int, int]
    scale: tuple[float, float]

    def undo(self, boxes: Floats) -> Floats:
        """Boxes in the model's input, as boxes in the photo."""
        return (boxes - np.array(self.offset * 2)) / np.array(self.scale * 2)


def letterbox(pixels: Pixels, size: tuple[int, int], *, multiple: int | None = None, centred: bool = True) -> Letterbox:
    """Scale to fit `size` (height, width), and pad up to it or only up to the next `multiple`."""
    height, width = pixels.shape[:2]
    ratio = min(size[0] / height, size[1] / width)
    rows, columns = max(1, round(height * ratio)), max(1, round(width * ratio))
    if (rows, columns) != (height, width):
        pixels = np.asarray(cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_LINEAR), np.uint8)
    tall, wide = (-rows % multiple, -columns % multiple) if multiple else (size[0] - rows, size[1] - columns)
    top, left = (tall // 2, wide // 2) if centred else (0, 0)
    if tall or wide:
        padded = cv2.copyMakeBorder(pixels, top, tall - top, left, wide - left, cv2.BORDER_CONSTANT, value=GREY)
        pixels = np.asarray(padded, np.uint8)
    return Letterbox(pixels, (left, top), (columns / width, rows / height))

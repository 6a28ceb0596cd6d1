"""Two cheap statistics of a photo, kept so that a change at a camera can be noticed."""

import cv2

from kenpin.vision.images import Pixels

_SIDE = 640  # about what a model sees: finer detail does not matter to it
_LINES = 32
_REACH = 8


def brightness_and_sharpness(pixels: Pixels) -> tuple[float, float]:
    """Mean grey from 0 to 1, and how abrupt the edges are, from about 0.15 for a smear to 1 for noise.

    Sharpness is the difference between neighbouring pixels over that between pixels further apart, so it does not
    change with the light. It is taken along rows and along columns, and the lower counts: motion blurs only one.
    """
    scale = min(_SIDE / max(pixels.shape[:2]), 1)
    height, width = (max(round(side * scale), _REACH + 1) for side in pixels.shape[:2])
    rows, columns = (
        cv2.cvtColor(cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST), cv2.COLOR_RGB2GRAY)
        for size in ((width, _LINES), (_LINES, height))
    )
    differences = [
        [cv2.norm(lines[:, step:], lines[:, :-step], cv2.NORM_L2) + 1 for step in (1, _REACH)]
        for lines in (rows, cv2.transpose(columns))
    ]
    return cv2.mean(rows)[0] / 255, min(near / far for near, far in differences)

"""Two cheap statistics of a photo, kept so that a change at a camera can be noticed."""

import cv2

from kenpin.vision.images import Pixels

_SIDE = 160


def brightness_and_sharpness(pixels: Pixels) -> tuple[float, float]:
    """Mean grey from 0 to 1, and the strength of fine detail relative to the photo's contrast."""
    step = max(max(pixels.shape[:2]) // _SIDE, 1)
    grey = cv2.cvtColor(pixels[::step, ::step], cv2.COLOR_RGB2GRAY)
    mean, contrast = cv2.meanStdDev(grey)
    _, detail = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))
    return float(mean.item()) / 255, float(detail.item()) / (float(contrast.item()) + 1)

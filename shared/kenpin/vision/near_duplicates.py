"""Recognising a photo that was resized, stretched, re-encoded, brightened, mirrored or turned by right angles.

A perceptual hash sums up the whole picture, so it takes all the photos of a fixed camera for one. Here two photos are
the same only if their thumbnails agree in every cell: one object that differs tells them apart.
"""

import io
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from kenpin.shapes.arrays import Ints
from kenpin.vision.images import MAX_PIXELS, decode

SIDE = 40
TOLERANCE = 10  # in any cell and channel: 20 of 255 in brightness, and 24 in colour, which JPEG blurs more
_STEPS = np.array([2, 2.4, 2.4], np.float32)
_DETAIL = 8  # pixels to a cell while the thumbnail is made
_TELLING_CELLS = 16

Thumbnail = NDArray[np.uint8]  # SIDE x SIDE x YCrCb, or a stack of those


def thumbnail(photo: bytes, max_pixels: int = MAX_PIXELS) -> Thumbnail:
    pixels = decode(photo, SIDE * _DETAIL, max_pixels).pixels
    square = cv2.resize(pixels, (SIDE * _DETAIL,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
    # The blur keeps an edge that moved by a fraction of a cell, as resampling does, from counting.
    cells = cv2.resize(cv2.GaussianBlur(square, (0, 0), _DETAIL / 2), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    cells = cv2.cvtColor(cells, cv2.COLOR_RGB2YCrCb)
    cells[..., 0] -= cells[..., 0].mean()
    return np.asarray(cells / _STEPS + 128).round().clip(0, 255).astype(np.uint8)


def stack(thumbnails: Iterable[Thumbnail]) -> Thumbnail:
    return np.array(list(thumbnails), np.uint8).reshape(-1, SIDE, SIDE, 3)


def originals(photos: Thumbnail, known: Thumbnail) -> Ints:
    """For each photo, the index of a known one of which it is a near-duplicate, or -1."""
    search = _Search(known)
    return np.array([next(search.matches(photo, np.ones(len(known), bool)), -1) for photo in photos], np.int64)


def groups(photos: Thumbnail) -> Ints:
    """For each photo, the first of those to which a chain of near-duplicates links it."""
    search, group, unplaced = _Search(photos), np.arange(len(photos)), np.ones(len(photos), bool)
    for first in range(len(photos)):
        waiting = [first] if unplaced[first] else []
        unplaced[first] = False
        while waiting:
            for other in search.matches(photos[waiting.pop()], unplaced):
                group[other], unplaced[other] = first, False
                waiting.append(other)
    return group


def to_bytes(photos: Thumbnail) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, photos=photos)
    return file.getvalue()


def from_bytes(content: bytes) -> Thumbnail:
    return np.asarray(np.load(io.BytesIO(content))["photos"], np.uint8)


class _Search:
    """A few cells in which a photo is unusual rule out nearly every other, without losing a match."""

    def __init__(self, known: Thumbnail) -> None:
        self._known = known.reshape(len(known), SIDE * SIDE * 3)
        self._by_cell = np.ascontiguousarray(self._known.T)
        self._usual = self._known.sum(axis=0, dtype=np.float32) / max(len(known), 1)

    def matches(self, photo: Thumbnail, wanted: NDArray[np.bool_]) -> Iterator[int]:
        for turned in (np.rot90(side, turns) for side in (photo, photo[:, ::-1]) for turns in range(4)):
            cells = turned.ravel()
            # One from each band of the picture, since neighbouring cells say the same.
            unusual = abs(cells - self._usual).reshape(_TELLING_CELLS, -1)
            telling = unusual.argmax(axis=1) + np.arange(_TELLING_CELLS) * unusual.shape[1]
            rarest = telling[unusual.max(axis=1).argmax()]
            candidates = np.flatnonzero(wanted & _agree(self._by_cell[rarest], cells[rarest]))
            near = _agree(self._by_cell[telling[:, None], candidates], cells[telling, None])
            candidates = candidates[near.all(axis=0)]
            yield from candidates[_agree(self._known[candidates], cells).all(axis=1)].tolist()


def _agree(one: Thumbnail, other: Thumbnail) -> NDArray[np.bool_]:
    return np.maximum(one, other) - np.minimum(one, other) <= TOLERANCE

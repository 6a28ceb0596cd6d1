"""One image's outlines as votes on its pixels. They stay in runs, so the image's size costs nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from hotcoco import mask as rle

from kenpin.shapes.arrays import Bools, Floats, Ints
from kenpin.shapes.masks import decode_mask, encode_mask, mask_from_runs, rasterise, to_rle
from kenpin.shapes.outlines import Mask, Polygon
from kenpin.shapes.polygons import mask_region, region_polygon
from kenpin.stats.agreement.panel import Panel
from kenpin.stats.agreement.ragged import offsets, spread
from kenpin.stats.agreement.staple import Ballot

_FRACTIONAL_SIDE = 1024  # pixels, for coordinates that are fractions of an image of unknown size
_MAX_SIDE = 32_768


@dataclass(frozen=True)
class Canvas:
    """The pixels of an image or, if its size is unknown, of the rectangle from the origin to the furthest outline."""

    panel: Panel
    height: int
    width: int
    per_pixel: Floats  # the x and y extent of a pixel, at the panel's common size
    whole: bool  # these are the image's own pixels

    @classmethod
    def of(cls, panel: Panel, image: int) -> Self:
        first, last = panel.first[image], panel.first[image] + panel.opinions[image] - 1
        rows = slice(panel.start[first], panel.start[last] + panel.size[last])
        answer, per_pixel = panel.frame(image), panel.scale[panel.frames[image]]
        if answer.fractional:
            return cls(panel, _FRACTIONAL_SIDE, _FRACTIONAL_SIDE, per_pixel / _FRACTIONAL_SIDE, whole=False)
        if answer.width and answer.height:
            return cls(panel, answer.height, answer.width, per_pixel, whole=True)
        if mask := next((shape for shape in panel.objects.shapes[rows] if isinstance(shape, Mask)), None):
            return cls(panel, mask.height, mask.width, per_pixel, whole=True)
        reach = panel.figures.bounds[2:, rows].max(axis=1, initial=1) / per_pixel
        shrink = max(1, reach.max() / _MAX_SIDE)
        width, height = np.ceil(reach / shrink).astype(int).tolist()
        return cls(panel, height, width, per_pixel * shrink, whole=False)

    def ballot(self, drawn: Sequence[Iterable[int]]) -> tuple[Ballot, Ints]:
        """The votes of raters who each drew some objects or none, and the lengths of the runs voted on."""
        changes = [self._changes([self._mask(row) for row in rows]) for rows in drawn]
        edges = np.unique(np.concatenate([[0, self.height * self.width], *changes]))
        votes = [np.searchsorted(own, edges[:-1], side="right") % 2 == 1 for own in changes]
        return Ballot.count(votes, np.diff(edges)), np.diff(edges)

    def mask(self, filled: Bools, lengths: Ints) -> Mask:
        changes = (np.cumsum(lengths) - lengths)[np.diff(filled, prepend=False)]
        return mask_from_runs(np.diff([0, *changes, self.height * self.width]).tolist(), self.height, self.width)

    def polygon(self, mask: Mask, answer: int) -> Polygon:
        """The mask's outline, in an answer's coordinates."""
        factor = self.per_pixel / self.panel.scale[answer]
        return Polygon(tuple(part * factor for part in region_polygon(mask_region(mask)).parts))

    def _changes(self, masks: list[Mask]) -> Ints:
        """The pixels at which the masks' union turns on or off."""
        if not masks:
            return np.zeros(0, np.int64)
        union = masks[0].counts if len(masks) == 1 else rle.merge([to_rle(mask) for mask in masks])["counts"].decode()
        return np.cumsum(_runs(union))

    def _mask(self, row: int) -> Mask:
        objects = self.panel.objects
        shape = objects.shapes[row]
        if isinstance(shape, Mask):
            if (shape.height, shape.width) == (self.height, self.width):
                return shape
            down = ((np.arange(self.height) + 0.5) * shape.height / self.height).astype(int)
            across = ((np.arange(self.width) + 0.5) * shape.width / self.width).astype(int)
            return encode_mask(decode_mask(shape)[np.ix_(down, across)])
        parts = shape.parts if shape else (objects.boxes[row][[[0, 1], [2, 1], [2, 3], [0, 3]]],)
        factor = self.panel.scale[objects.answer[row]] / self.per_pixel
        return rasterise(Polygon(tuple(part * factor for part in parts)), self.height, self.width)


def _runs(counts: str) -> Ints:
    """The run lengths in COCO's string: signed numbers in digits of five bits, each added to the last but one."""
    digits = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - 48
    last = digits & 32 == 0
    sizes = np.diff(np.flatnonzero(last), prepend=-1)
    runs: Ints = np.add.reduceat((digits & 31) - 2 * (digits & 16) * last << 5 * spread(sizes)[1], offsets(sizes)[:-1])
    for start in (1, 2):
        runs[start::2] = np.cumsum(runs[start::2])
    return runs

"""A generated detector that really finds red, green and blue rectangles, and pictures for it.

things = [Thing("red", 0.9, (16, 16, 80, 64)), Thing("blue", 0.4, (96, 32, 160, 96))]
found = Detector(tiny_model(tmp_path / "tiny.onnx")).detect(scene(*things)).candidates
assert found.records() == expected(*things)
"""

import io
from typing import NamedTuple

import numpy as np
import onnx
import onnx.parser
import pytest
from PIL import Image

LABELS = ("red", "green", "blue")
SIZE = (320, 256)
CELL = 8
FULL_STRENGTH = 200  # the channel value that scores 1


class Thing(NamedTuple):
    """Scores are multiples of 0.005, and corners of 8. Things may not touch each other."""

    label: str
    score: float
    box: tuple[int, int, int, int]


def things(*pairs):
    """Up to 80 things of 24 x 24 pixels, laid out in rows: `things(("red", 0.9), ("blue", 0.3))`."""
    corners = [(x, y) for y in range(8, SIZE[1], 32) for x in range(8, SIZE[0], 32)][: len(pairs)]
    return [Thing(*pair, (x, y, x + 24, y + 24)) for pair, (x, y) in zip(pairs, corners, strict=True)]


def scene(*things, size=SIZE, scale=1, ground=128):
    """A PNG of the things on a grey ground. Another `ground` gives other bytes and the same detections.

    The longer side of `size` is 320 and the shorter a multiple of 16. A whole `scale` enlarges picture and boxes.
    """
    assert max(size) == max(SIZE)
    assert min(size) % (2 * CELL) == 0
    pixels = np.full((size[1], size[0], 3), ground, np.uint8)
    for label, score, box in things:
        assert not any(side % CELL for side in box), f"the corners of {box} must be multiples of {CELL}"
        x1, y1, x2, y2 = box
        assert (pixels[max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1] == ground).all(), f"{box} touches another"
        pixels[y1:y2, x1:x2] = [_strength(score) * (label == name) for name in LABELS]
    file = io.BytesIO()
    Image.fromarray(pixels.repeat(scale, axis=0).repeat(scale, axis=1)).save(file, "PNG", compress_level=1)
    return file.getvalue()


def expected(*things, scale=1, above=0.0):
    """The detection records of a scene, by falling score. Equal scores come in reading order."""
    return [
        {
            "label": label,
            "confidence": pytest.approx(_strength(score) / FULL_STRENGTH, abs=1e-5),
            "box": [float(side * scale) for side in box],
        }
        for label, score, box in sorted(things, key=lambda thing: (-thing.score, thing.box[1], thing.box[0]))
        if score >= above
    ]


def _strength(score):
    return round(score * FULL_STRENGTH)


# Each cell scores by how far one channel exceeds the others. The top left cell of a rectangle reports it, and finds
# its far edges as the nearest empty cells to the right and below. The small bias keeps a score of 0.25 above 0.25.
_GRAPH = """
<ir_version: 8, opset_import: ["" : 18]>
tiny (float[1, 3, height, width] images) => (float[1, 7, anchors] output0)
<float[3, 3, 1, 1] mix = {1.275, -1.275, -1.275, -1.275, 1.275, -1.275, -1.275, -1.275, 1.275},
 float[3] bias = {2e-6, 2e-6, 2e-6}, float faint = {0.002}, float zero = {0}, float one = {1}, float half_cell = {4},
 float cell = {8}, int64 down = {2}, int64 across = {3}, int64[1] channels = {1},
 int64[3] flat = {1, 7, -1}, float[1, 1, 2, 2] neighbours = {0, -1, -1, 1}>
{
    cells = AveragePool <kernel_shape = [8, 8], strides = [8, 8]> (images)
    excess = Conv (cells, mix, bias)
    strength = Clip (excess, zero, one)
    best = ReduceMax (strength, channels)
    coloured = Greater (best, faint)
    filled = Cast <to = 1> (coloured)
    alone = Conv <pads = [1, 1, 0, 0]> (filled, neighbours)
    corner = Relu (alone)
    scores = Mul (strength, corner)
    empty = Sub (one, filled)
    ones = Max (filled, empty)
    left = CumSum <exclusive = 1> (ones, across)
    top = CumSum <exclusive = 1> (ones, down)
    to_right = CumSum <reverse = 1> (ones, across)
    to_bottom = CumSum <reverse = 1> (ones, down)
    gaps_right = Mul (to_right, empty)
    gaps_below = Mul (to_bottom, empty)
    past_right = MaxPool <kernel_shape = [1, 40], pads = [0, 0, 0, 39]> (gaps_right)
    past_bottom = MaxPool <kernel_shape = [40, 1], pads = [0, 0, 39, 0]> (gaps_below)
    columns = Sub (to_right, past_right)
    rows = Sub (to_bottom, past_bottom)
    origin = Concat <axis = 1> (left, top)
    extent = Concat <axis = 1> (columns, rows)
    start = Mul (origin, cell)
    radius = Mul (extent, half_cell)
    centre = Add (start, radius)
    size = Mul (extent, cell)
    grid = Concat <axis = 1> (centre, size, scores)
    output0 = Reshape (grid, flat)
}
"""


def tiny_model(path, labels=LABELS):
    """Write the detector as Ultralytics would export it. `labels` rename red, green and blue."""
    model = onnx.parser.parse_model(_GRAPH)
    names = dict(enumerate(labels))
    metadata = {"task": "detect", "stride": "32", "imgsz": "[320, 320]", "names": repr(names), "end2end": "False"}
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path

"""One shape from several drawings of the same object."""

import numpy as np

from kenpin.shapes.arrays import Floats, Ints, Objects
from kenpin.shapes.cuboids import cuboid_rows, fuse_cuboids
from kenpin.stats.agreement.panel import Panel
from kenpin.stats.agreement.ragged import groups, offsets
from kenpin.stats.agreement.staple import staple_all


def fuse(panel: Panel, rows: Ints, group: Ints) -> tuple[Floats, Objects]:
    """A box and a shape for each group of the objects `rows`, in the coordinates of its image's frame.

    Boxes take the median of each side, cuboids likewise, and outlines STAPLE's consensus.
    """
    answer = panel.objects.answer[rows]
    to_frame = panel.scale[answer] / panel.scale[panel.frames[panel.image[answer]]]
    counts = np.bincount(group)
    starts = offsets(counts)[:-1]
    sides = [side[np.lexsort((side, group))] for side in (panel.objects.boxes[rows] * np.tile(to_frame, 2)).T]
    boxes = np.stack([(side[starts + (counts - 1) // 2] + side[starts + counts // 2]) / 2 for side in sides], axis=1)
    shapes = np.full(len(counts), None, object)
    if panel.figures.kind == "cuboids":
        shapes[:] = [fuse_cuboids(cuboid_rows(panel.objects.shapes[rows[own]])) for own in groups(group)]
    elif panel.figures.kind == "outlines":
        _fuse_outlines(panel, [rows[own] for own in groups(group)], boxes, shapes)
    return boxes, shapes


def _fuse_outlines(panel: Panel, drawings: list[Ints], boxes: Floats, shapes: Objects) -> None:
    from kenpin.shapes.masks import mask_bounds, polygon_bounds
    from kenpin.stats.agreement.canvas import Canvas

    outlined = [index for index, rows in enumerate(drawings) if panel.objects.shapes[rows].any()]
    images = [int(panel.image[panel.objects.answer[drawings[index][0]]]) for index in outlined]
    canvases = {image: Canvas.of(panel, image) for image in set(images)}
    # Whether the object is there has been voted on already, so only those who drew it vote on its pixels.
    cast = [canvases[image].ballot(drawings[i][:, None].tolist()) for i, image in zip(outlined, images, strict=True)]
    results = staple_all([ballot for ballot, _ in cast])
    for index, image, (_, lengths), result in zip(outlined, images, cast, results, strict=True):
        canvas, filled = canvases[image], result.consensus()
        if not filled.any():  # smaller than a pixel: the box stands for it
            continue
        mask = canvas.mask(filled, lengths)
        if canvas.whole:
            shapes[index], boxes[index] = mask, mask_bounds(mask)
        else:
            shapes[index] = canvas.polygon(mask, panel.frames[image])
            boxes[index] = polygon_bounds(shapes[index])

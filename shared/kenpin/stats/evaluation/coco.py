"""COCO's average precision and recall, computed by hotcoco on aligned sets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from hotcoco import COCO, COCOeval

from kenpin.shapes.annotations import Annotations
from kenpin.shapes.arrays import Floats
from kenpin.shapes.boxes import box_area
from kenpin.shapes.masks import mask_area, rasterise, to_rle
from kenpin.shapes.outlines import Mask, Polygon

# AP is defined over all of a model's detections, so a model is run down to this score.
AP_FLOOR = 0.001
FIGURES = (
    *("ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"),
    *("ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"),
)


@dataclass(frozen=True)
class Coco:
    figures: dict[str, float | None]
    undefined: dict[str, str]  # the reason for each figure that is None
    by_label: dict[str, float]  # AP


def has_outlines(objects: Annotations) -> bool:
    return not {Mask, Polygon}.isdisjoint(map(type, objects.shapes.tolist()))


def coco_figures(truth: Annotations, detections: Annotations, *, masks: bool = False) -> Coco:
    """For masks, an object that has only a box counts as a filled box."""
    fractional = any(answer.fractional for answer in truth.answers)
    if (truth.crowd | truth.difficult).all():
        return _undefined("the truth has no objects")
    if np.isnan(detections.scores).any():
        return _undefined("AP ranks detections by confidence, and some have none")
    if masks and fractional:
        return _undefined("the sizes of the images are unknown")

    sizes = _mask_sizes(truth, detections) if masks else None
    images = [{"id": index, "width": 0, "height": 0} for index in range(len(truth.answers))]
    categories = [{"id": index, "name": name} for index, name in enumerate(truth.label_names)]
    outlines, areas = _outlines(truth, sizes)
    objects = COCO.from_arrays(
        images,
        categories,
        truth.answer,
        truth.label,
        _xywh(truth.boxes),
        area=np.where(np.isnan(truth.areas), areas, truth.areas),
        iscrowd=truth.crowd | truth.difficult,
        segmentation=outlines,
    )
    outlines, areas = _outlines(detections, sizes)
    table = np.column_stack([detections.answer, _xywh(detections.boxes), detections.scores, detections.label])
    found = objects.load_res(table, segmentation=outlines)
    if masks:
        found.update_anns(ids=np.arange(len(table)) + 1, area=areas)
    run = COCOeval(objects, found, "segm" if masks else "bbox")
    run.evaluate()
    run.accumulate()
    run.summary_lines()  # computes the figures, as `summarize` does, without printing them

    undefined = {}
    for name, value in zip(FIGURES, run.stats, strict=True):
        if fractional and "_" in name:
            undefined[name] = "the sizes of the images are unknown"
        elif value < 0:
            undefined[name] = "the truth has no objects of this size"
    figures = {name: None if name in undefined else float(v) for name, v in zip(FIGURES, run.stats, strict=True)}
    assert run.eval is not None
    by_label = zip(truth.label_names, run.eval["precision"][..., 0, -1].mean(axis=(0, 1)).tolist(), strict=True)
    return Coco(figures, undefined, {label: ap for label, ap in by_label if ap >= 0})


def _undefined(reason: str) -> Coco:
    return Coco(dict.fromkeys(FIGURES), dict.fromkeys(FIGURES, reason), {})


def _xywh(boxes: Floats) -> Floats:
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def _mask_sizes(truth: Annotations, detections: Annotations) -> list[tuple[int, int]]:
    """Each image's height and width: those of its masks, or as stated, or enough to hold its objects."""
    extent = np.ones((len(truth.answers), 2))
    for each in (truth, detections):
        np.maximum.at(extent, each.answer, np.ceil(each.boxes[:, 2:]))
    sizes = [(a.height or int(y), a.width or int(x)) for a, (x, y) in zip(truth.answers, extent, strict=True)]
    for each in (detections, truth):
        for image, shape in zip(each.answer.tolist(), each.shapes, strict=True):
            if isinstance(shape, Mask):
                sizes[image] = (shape.height, shape.width)
    return sizes


def _outlines(objects: Annotations, sizes: list[tuple[int, int]] | None) -> tuple[list[Any] | None, Floats]:
    """The objects' masks and their areas; without `sizes`, no masks and the boxes' areas."""
    if sizes is None:
        return None, box_area(objects.boxes)
    masks = []
    for image, box, shape in zip(objects.answer.tolist(), objects.boxes, objects.shapes, strict=True):
        outline = shape if isinstance(shape, Mask | Polygon) else Polygon((box[[[0, 1], [2, 1], [2, 3], [0, 3]],],))
        masks.append(outline if isinstance(outline, Mask) else rasterise(outline, *sizes[image]))
    return [to_rle(mask) for mask in masks], np.array([mask_area(mask) for mask in masks], np.float64)

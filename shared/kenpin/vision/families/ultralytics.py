"""Ultralytics YOLOv8, YOLO11 and YOLO26."""

import math
from ast import literal_eval
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto

from kenpin.vision.engines.onnxruntime import OnnxRuntime
from kenpin.vision.families.base import Family, Found, Run
from kenpin.vision.families.labels import choose_labels
from kenpin.vision.families.letterbox import canvases, letterbox
from kenpin.vision.families.sparse_head import SparseHead, find_levels
from kenpin.vision.families.suppression import corners, suppress_overlaps
from kenpin.vision.graphs.graph import Graph
from kenpin.vision.graphs.layers import PIXELS, avoid_copies, take_pixels
from kenpin.vision.images import Pixels
from kenpin.vision.signature import ModelError, Signature

NMS_IOU = 0.7
_TASKS = {"segment": "segmentation", "obb": "oriented-box (OBB)", "classify": "classification"}


class Ultralytics(Family):
    name = "ultralytics"
    confidence = 0.25
    review_below = 0.5

    @classmethod
    def recognises(cls, signature: Signature) -> bool:
        match [*signature.inputs.values()], [*signature.outputs.values()]:
            case [(_, 3, _, _)], [(_, int(rows), int(cells))] if 4 < rows < cells:  # Some tools drop the metadata.
                return True
        return "names" in signature.metadata

    def __init__(self, signature: Signature, labels: Sequence[str] | None) -> None:
        names, arguments = _literal(signature, "names", {}), _literal(signature, "args", {})
        names = [str(name) for name in (map(names.get, sorted(names)) if isinstance(names, dict) else names)]
        if (task := signature.metadata.get("task", "detect")) != "detect":
            raise ModelError(f"This is an Ultralytics {_TASKS.get(task, task)} model. Kenpin runs detection models.")
        if "RTDETR" in f"{signature.metadata.get('head')} {signature.metadata.get('description')}".upper().replace(
            "-", ""
        ):
            raise ModelError(f"This is an RT-DETR model, which is not supported: {signature}.")
        # Either way the model itself answers with one box for each object.
        self._nms_free = bool(_literal(signature, "end2end", False))
        self._threshold = (arguments.get("conf") or 0.25) if arguments.get("nms") and not self._nms_free else None
        self._listed = self._nms_free or self._threshold is not None
        match [*signature.inputs.values()], [*signature.outputs.values()]:
            case [(1 | None, 3, height, width)], [(_, _, 6 | None)] if self._listed:
                classes = len(names)
            case [(1 | None, 3, height, width)], [(_, rows, _)] if (
                rows == len(names) + 4 if names and rows else "task" in signature.metadata or not names
            ):
                classes = len(names) or (rows or 4) - 4
            case [(1 | None, 3, _, _)], [(_, _, int(columns)), *_] if columns == len(names) + 5:
                raise ModelError(f"This is a YOLOv5 or YOLOv7 model, which is not supported: {signature}.")
            case _:
                raise ModelError(
                    f"This Ultralytics model is not supported: {signature}. "
                    "Kenpin runs detection models that take one colour image."
                )
        self.labels = choose_labels(labels, names, classes)
        trained = _literal(signature, "imgsz", (640, 640))
        self._size = (height or trained[0], width or trained[1])
        self._stride = None if height and width else int(_literal(signature, "stride", 32))
        self._canvases = canvases(self._size, self._stride)
        self.longest_side = max(self._size)
        self._head: SparseHead | None = None

    def adapt(self, model: onnx.ModelProto) -> onnx.ModelProto:
        graph = Graph(model)
        take_pixels(graph, 1 / 255)
        if self._threshold is None and (levels := find_levels(graph)):
            with suppress(Exception):  # Whatever an unusual head does, the graph as it was exported still runs.
                head = SparseHead(graph, levels)
                if self._agrees_with_the_model(graph, head):
                    avoid_copies(graph)
                    trunk = graph.model(head.outputs)
                    self._head, self.shapes = head, [(1, *canvas, 3) for canvas in self._canvases]
                    return trunk
        return graph.model()

    def find(self, run: Run, pixels: Pixels, floor: float) -> Found:
        fitted = letterbox(pixels, self._size, self._canvases)
        outputs = run({PIXELS: fitted.pixels[None]})
        if self._head:
            found = self._head.read(outputs, len(fitted.pixels), floor)
        else:
            found = self.read(next(iter(outputs.values())), floor)
        if not self._listed:
            found = suppress_overlaps(found, NMS_IOU)
        return replace(found, boxes=fitted.undo(found.boxes))

    def read(self, output: NDArray[Any], floor: float) -> Found:
        """The boxes in the output as it was exported, before any suppression of ours."""
        if not self._listed:
            rows = output[0][:, output[0, 4:].max(axis=0).astype(np.float64) >= floor].T.astype(np.float64)
            return Found(corners(rows[:, :2], rows[:, 2:4]), rows[:, 4:].argmax(axis=1), rows[:, 4:].max(axis=1))
        rows = output[0, np.argsort(-output[0, :, 4], kind="stable")].astype(np.float64)
        # A full list hides what scores less than its last row, and a threshold inside the model all that is under it.
        cap_score = max(rows[-1, 4], math.nextafter(self._threshold or 0, 0))
        rows = rows[(rows[:, 4] >= floor) & (rows[:, 4] > 0)]
        rows = rows[np.sort(np.unique(rows[:, :4], axis=0, return_index=True)[1])]  # A box is listed once per label.
        return Found(
            rows[:, :4], rows[:, 5].astype(np.int64), rows[:, 4], float(cap_score) if cap_score >= floor else None
        )

    def _agrees_with_the_model(self, graph: Graph, head: SparseHead) -> bool:
        """Whether the sparse head gives the model's own best boxes on a picture of noise."""
        output = graph.source.graph.output[0].name
        size = (2 * self._stride, 8 * self._stride) if self._stride else self._size
        noise = np.random.default_rng(0).integers(0, 256, (1, *size, 3), np.uint8)
        run = OnnxRuntime(graph.model({output: TensorProto.FLOAT, **head.outputs}), optimise=False)
        outputs = run({PIXELS: noise})
        theirs = self.read(outputs[output], 0)
        best = np.argsort(-theirs.scores)[:50]
        ours = head.read(outputs, size[0], theirs.scores[best].min() / 2)
        same_box = abs(theirs.boxes[best, None] - ours.boxes).max(axis=2) < 0.05
        same_score = np.isclose(theirs.scores[best, None], ours.scores, rtol=1e-3, atol=1e-6)
        return bool((same_box & same_score).any(axis=1).all())


def _literal(signature: Signature, key: str, default: Any) -> Any:
    """Ultralytics writes its metadata as Python literals."""
    try:
        value = literal_eval(signature.metadata[key]) if key in signature.metadata else default
    except (SyntaxError, TypeError, ValueError):
        value = None
    if value is None or isinstance(value, Collection) != isinstance(default, Collection):
        raise ModelError(f"The model's metadata {key!r} cannot be read: {signature.metadata[key][:80]!r}.")
    return value

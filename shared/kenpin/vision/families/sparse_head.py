"""An Ultralytics head that works out a box only where a score passes.

The box branch is a quarter of a small model's arithmetic, and some 98% of its boxes are thrown away. So the graph is
cut: the trunk returns each level's features and class logits, and the branch runs on the cells that matter.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

from kenpin.shapes.arrays import Ints
from kenpin.vision.engines.base import Tensors
from kenpin.vision.engines.onnxruntime import OnnxRuntime
from kenpin.vision.families.base import Found
from kenpin.vision.graphs.graph import Graph, attributes

# The last convolution of a level's box branch (cv2) or class branch (cv3).
_BRANCH_END = re.compile(r"cv([23])\.(\d)\.2(/Conv|\.weight)")


@dataclass(frozen=True)
class Level:
    """One scale of the head, by the names of its values."""

    features: str
    logits: str
    box_branch: Sequence[NodeProto]  # 3x3, 3x3 and 1x1 convolutions


def find_levels(graph: Graph) -> list[Level]:
    """The head's levels, or none if it is not built as expected."""
    ends = {
        (int(named[2]), named[1]): conv
        for conv in graph.nodes("Conv")
        if (named := _BRANCH_END.search(f"{conv.name} {conv.input[1]}"))
    }
    levels = []
    for number in sorted({number for number, _ in ends}):
        last, classes = ends.get((number, "2")), ends.get((number, "3"))
        second = last and graph.producer(graph.silu_input(last.input[0]) or "", "Conv")
        first = second and graph.producer(graph.silu_input(second.input[0]) or "", "Conv")
        if not (
            first and second and last and classes and all(map(_is_plain, [graph] * 3, (first, second, last), (3, 3, 1)))
        ):
            return []
        levels.append(Level(first.input[0], classes.output[0], (first, second, last)))
    return levels


def _is_plain(graph: Graph, conv: NodeProto, kernel: int) -> bool:
    parameters = graph.parameters(conv)
    return bool(parameters and parameters[0].shape[2:] == (kernel, kernel) and attributes(conv).get("group", 1) == 1)


class SparseHead:
    def __init__(self, graph: Graph, levels: Sequence[Level]) -> None:
        """Adds to the graph the `outputs` that `read` needs."""
        self._levels = []
        self.outputs: dict[str, int] = {}
        for level in levels:
            # In an INT8 model the features stay bytes until a window is read.
            restore = graph.producer(level.features, "DequantizeLinear")
            stored, *grid = restore.input if restore else [level.features]
            kind = TensorProto.UINT8 if restore else TensorProto.FLOAT
            # With channels last, a cell is one row, and OpenVINO holds them so anyway.
            features, logits = (graph.add("Transpose", name, perm=[0, 2, 3, 1]) for name in (stored, level.logits))
            best = graph.maximum(level.logits, axis=1)
            box_branch = OnnxRuntime(_box_model(graph, level, kind, grid), arena=False)
            self._levels.append((features, logits, best, box_branch))
            self.outputs |= {features: kind, logits: TensorProto.FLOAT, best: TensorProto.FLOAT}

    def read(self, outputs: Tensors, input_height: int, floor: float) -> Found:
        """Every cell that scores at least `floor`, before any suppression."""
        # A little low, so that it is the score itself that decides.
        least_logit = math.log(max(floor, 1e-30) / max(1 - floor, 1e-9)) - 0.01
        boxes, logits = [np.empty((0, 4))], []
        for features, level_logits, best, box_branch in self._levels:
            _, rows, columns, channels = outputs[features].shape
            cells = np.flatnonzero(outputs[best] >= least_logit)
            logits.append(outputs[level_logits].reshape(rows * columns, -1)[cells])
            if len(cells):
                inputs = {"features": outputs[features].reshape(-1, channels), **_windows(cells, rows, columns)}
                (reach,) = box_branch(inputs).values()
                centres = np.stack([cells % columns, cells // columns] * 2, axis=1) + 0.5
                boxes.append((centres + reach * (-1, -1, 1, 1)) * (input_height / rows))
        chosen = np.concatenate(logits)
        scores = 1 / (1 + np.exp(-chosen.max(axis=1).astype(np.float64)))
        passed = scores >= floor
        return Found(np.concatenate(boxes)[passed], chosen.argmax(axis=1)[passed], scores[passed])


def _windows(cells: Ints, rows: int, columns: int) -> Tensors:
    """The 3x3 windows that the two convolutions read. The first runs once on each cell that the second needs."""
    neighbours, inside = _neighbours(rows, columns)
    wanted = np.zeros(rows * columns, np.bool_)
    wanted[around := neighbours[cells]] = True
    needed = np.flatnonzero(wanted)
    return {
        "window_0": neighbours[needed],
        "inside_0": inside[needed],
        "window_1": np.searchsorted(needed, around),
        "inside_1": inside[cells],
    }


@lru_cache(maxsize=64)
def _neighbours(rows: int, columns: int) -> tuple[Ints, NDArray[np.float32]]:
    """Each cell's 3x3 neighbours, and 1 for those that lie within the map."""

    def windows(values: NDArray[Any], mode: Any) -> NDArray[Any]:
        padded = np.pad(values.reshape(rows, columns), 1, mode)
        return np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).reshape(-1, 9)

    cells = np.arange(rows * columns, dtype=np.int64)
    return windows(cells, "edge"), windows(np.ones_like(cells, np.float32), "constant")[..., None]


def _box_model(source: Graph, level: Level, kind: int, grid: Sequence[str]) -> onnx.ModelProto:
    """The box branch as matrix products over listed windows. It returns how far each box reaches from its cell."""
    inputs = [helper.make_tensor_value_info("features", kind, None)]
    for layer in (0, 1):
        inputs.append(helper.make_tensor_value_info(f"window_{layer}", TensorProto.INT64, None))
        inputs.append(helper.make_tensor_value_info(f"inside_{layer}", TensorProto.FLOAT, None))
    empty = helper.make_graph([], "boxes", inputs, [])
    graph = Graph(helper.make_model(empty, opset_imports=[helper.make_opsetid("", 18)], ir_version=8))
    value = "features"
    for layer, conv in enumerate(level.box_branch):
        parameters = source.parameters(conv)
        assert parameters is not None
        weights, bias = parameters
        matrix = weights.transpose(2, 3, 1, 0).reshape(-1, len(weights))
        if layer < 2:
            window = graph.add("Gather", value, f"window_{layer}")
            if grid and layer == 0:
                window = graph.add("DequantizeLinear", window, *(np.asarray(source.constant(name)) for name in grid))
            window = graph.add("Mul", window, f"inside_{layer}")
            value = graph.silu(graph.add("Gemm", graph.add("Flatten", window), matrix, bias))
        else:
            value = graph.add("Gemm", value, matrix, bias)
    if (bins := len(bias) // 4) > 1:  # Each side is a distribution over whole cells, of which this takes the mean.
        shares = graph.add("Softmax", graph.add("Reshape", value, np.array([-1, 4, bins], np.int64)))
        weighted = graph.add("Mul", shares, np.arange(bins, dtype=np.float32))
        value = graph.add("ReduceSum", weighted, np.array([2], np.int64), keepdims=0)
    return graph.model({value: TensorProto.FLOAT})

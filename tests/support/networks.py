"""A small network with random weights, built as Ultralytics builds and exports its detectors."""

import io

import numpy as np
import onnx
from onnx import TensorProto, helper
from PIL import Image
from skimage import data

from kenpin.vision.graphs.graph import Graph, scalar

NAMES = ("bolt", "nut", "washer")


def photo(name="coffee", size=(256, 192), kind="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(getattr(data, name)()).resize(size).save(file, kind, **options)
    return file.getvalue()


def shaped(inputs, outputs, **metadata):
    """A model that only has these shapes and this metadata."""
    values = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in side.items()]
        for side in (inputs, outputs)
    ]
    nodes = [helper.make_node("Identity", [*inputs][:1], [name]) for name in outputs]
    model = helper.make_model(
        helper.make_graph(nodes, "g", *values), opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    )
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    return model


def small_yolo(size=(192, 256), width=16, *, named=True, stretch=1.0):
    """Two levels and a fixed input size. Without `named`, nothing tells which convolutions are the head's.

    `stretch` scales the boxes in the last nodes, as a head that was changed by hand might.
    """
    random = np.random.default_rng(0)
    cells = sum(size[0] * size[1] // stride**2 for stride in (8, 16))
    shapes = {"images": [1, 3, *size]}, {"output0": [1, 4 + len(NAMES), cells]}
    graph = Graph(shaped(*shapes, task="detect", names=dict(enumerate(NAMES)), imgsz=list(size)))

    def integers(*values):
        return np.array(values, np.int64)

    def conv(x, inputs, outputs, kernel=1, stride=1, gain=1.6, bias=0.0, name=None):
        weights = random.normal(0, gain / np.sqrt(inputs * kernel**2), (outputs, inputs, kernel, kernel))
        weights -= weights.mean(axis=(1, 2, 3), keepdims=True)
        biases = random.normal(bias, 0.1, outputs).astype(np.float32)
        weights = graph.add("Identity", weights.astype(np.float32), name=name if named else None)
        return graph.add("Conv", x, weights, biases, strides=[stride] * 2, pads=[kernel // 2] * 4)

    def block(*arguments, **options):
        return graph.silu(conv(*arguments, **options))

    x = block(block(block("images", 3, width, 3, 2, gain=8), width, width, 3, 2), width, 2 * width, 3, 2)
    graph.rewire(helper.make_node("Split", [], ["left", "right"], axis=1), [x, graph.store(integers(width, width))])
    inner = graph.add("Add", "right", block("right", width, width, 3))
    fine = block(graph.add("Concat", "left", "right", inner, axis=1), 3 * width, width)
    coarse = block(fine, width, 2 * width, 3, 2)
    enlarged = graph.add("Resize", coarse, "", np.float32([1, 1, 2, 2]), mode="nearest")
    fine = block(graph.add("Concat", enlarged, fine, axis=1), 3 * width, width)

    levels = []
    for level, (features, channels, stride) in enumerate([(fine, width, 8), (coarse, 2 * width, 16)]):
        hidden = block(block(features, channels, width, 3), width, width, 3)
        bins = conv(hidden, width, 16, name=f"model.9.cv2.{level}.2.weight")
        logits = conv(block(features, channels, width), width, 3, gain=4, bias=-3, name=f"model.9.cv3.{level}.2.weight")
        shares = graph.add("Softmax", graph.add("Reshape", bins, integers(1, 4, 4, -1)), axis=2)
        reach = graph.add("Reshape", graph.add("MatMul", np.float32([[0, 1, 2, 3]]), shares), integers(1, 4, -1))
        rows, columns = np.indices((size[0] // stride, size[1] // stride)).reshape(2, -1) + 0.5
        mix = np.float32([[-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5], [1, 0, 1, 0], [0, 1, 0, 1]])
        boxes = graph.add("Add", graph.add("MatMul", mix, reach), np.float32([columns, rows, 0 * rows, 0 * rows]))
        scores = graph.add("Sigmoid", graph.add("Reshape", logits, integers(1, 3, -1)))
        levels.append(graph.add("Concat", graph.add("Mul", boxes, scalar(stride * stretch)), scores, axis=1))
    graph.add("Concat", *levels, axis=2, name="output0")
    return graph.model()


def saved(model, path):
    onnx.save(model, path)
    return path


def assert_alike(ours, theirs, confidence, *, score=1e-3, pixels=0.1, least=20):
    """Each detection clearly above the confidence on either side has its like on the other."""
    assert len(theirs.above(confidence)) >= least
    for one, other in [(ours, theirs), (theirs, ours)]:
        one = one.above(confidence + score)
        alike = (
            (one.labels[:, None] == other.labels)
            & (abs(one.scores[:, None] - other.scores) <= score)
            & (abs(one.boxes[:, None] - other.boxes).max(axis=2) <= pixels)
        )
        assert alike.any(axis=1).all(), one[~alike.any(axis=1)].records()

import numpy as np
import pytest
from onnx import TensorProto
from scipy.special import expit

from kenpin.vision.engines.onnxruntime import OnnxRuntime
from kenpin.vision.graphs.activations import SMALLEST_MAP, approximate_silu
from kenpin.vision.graphs.graph import Graph, scalar
from kenpin.vision.graphs.layers import avoid_copies
from tests.support.networks import shaped, small_yolo

X = np.concatenate([np.linspace(-40, 40, 80_001), [-1e30, -1e4, -300, 300, 1e4]]).astype(np.float32)
SILU = X * expit(X.astype(np.float64))


def approximated(graph, output, kind):
    approximate_silu(graph, {"x": SMALLEST_MAP})
    model = graph.model({output: kind})
    assert "Sigmoid" not in {node.op_type for node in model.graph.node}
    return OnnxRuntime(model)({"x": X})[output]


def test_the_polynomial_is_within_a_ten_thousandth_of_silu():
    graph = Graph(shaped({"x": [len(X)]}, {}))
    assert abs(approximated(graph, graph.silu("x"), TensorProto.FLOAT) - SILU).max() < 1e-4


@pytest.mark.parametrize(("step", "zero"), [(0.005, 56), (0.03, 9), (0.2, 1), (0.8, 0), (0.03, 0), (0.002, 140)])
def test_straight_to_bytes_rounds_as_the_quantiser_does(step, zero):
    graph = Graph(shaped({"x": [len(X)]}, {}))
    levels = graph.add("QuantizeLinear", graph.silu("x"), scalar(step), np.array(zero, np.uint8))
    error = approximated(graph, levels, TensorProto.UINT8) - (SILU / step + zero).clip(0, 255)
    assert abs(error).max() <= 0.5 + 0.002 / step


def test_avoiding_copies_changes_no_result():
    graph, images = Graph(small_yolo()), np.random.default_rng(0).random((1, 3, 192, 256), np.float32)
    avoid_copies(graph)
    before, after = (OnnxRuntime(model)({"images": images})["output0"] for model in (graph.source, graph.model()))
    kinds = [[node.op_type for node in model.graph.node] for model in (graph.source, graph.model())]
    assert "Split" not in kinds[1]
    assert kinds[1].count("Concat") == kinds[0].count("Concat") - 1
    np.testing.assert_allclose(after, before, atol=1e-3)

"""The transformer and its heads: a feature map in, a class and a box for each query out."""

import math

import numpy as np
from onnx import TensorProto

from kenpin.vision.detr.graph import Graph

_WIDTH, _HEADS, _LAYERS = 256, 8, 6


def transformer(graph: Graph, features: str) -> str:
    positions = _positions(graph, features)
    memory = _as_sequence(graph, features)
    for layer in range(_LAYERS):
        name = f"model.encoder.layers.{layer}"
        placed = graph("Add", memory, positions)
        memory = _attend(graph, memory, f"{name}.self_attn", queries=placed, keys=placed, values=memory)
        memory = _feed_forward(graph, memory, name)

    placed_memory = graph("Add", memory, positions)
    slots = graph.weights["model.query_position_embeddings.weight"][None]
    x, query_positions = graph.constant(np.zeros_like(slots)), graph.constant(slots)
    for layer in range(_LAYERS):
        name = f"model.decoder.layers.{layer}"
        placed = graph("Add", x, query_positions)
        x = _attend(graph, x, f"{name}.self_attn", queries=placed, keys=placed, values=x)
        placed = graph("Add", x, query_positions)
        x = _attend(graph, x, f"{name}.encoder_attn", queries=placed, keys=placed_memory, values=memory)
        x = _feed_forward(graph, x, name)
    return _normalise(graph, x, "model.decoder.layernorm")


def heads(graph: Graph, x: str) -> None:
    _linear(graph, x, "class_labels_classifier", output="logits")
    for layer in range(2):
        x = graph("Relu", _linear(graph, x, f"bbox_predictor.layers.{layer}"))
    graph("Sigmoid", _linear(graph, x, "bbox_predictor.layers.2"), output="pred_boxes")


def _as_sequence(graph: Graph, grid: str) -> str:
    return graph("Transpose", graph("Reshape", grid, [1, _WIDTH, -1]), perm=[0, 2, 1])


def _positions(graph: Graph, features: str) -> str:
    """Sines and cosines of each cell's row, in the first half of the channels, and of its column, in the second."""
    channel = np.arange(_WIDTH).reshape(1, -1, 1, 1)
    half = _WIDTH // 2
    frequency = 2 * math.pi / 10_000 ** (channel % half // 2 * 2 / half)
    angles = []
    for axis, shape, used in ((2, [1, 1, -1, 1], channel < half), (3, [1, 1, 1, -1], channel >= half)):
        size = graph("Shape", features, start=axis, end=axis + 1)
        count = graph("Cast", graph("Squeeze", size, [0]), to=TensorProto.FLOAT)
        fraction = graph("Div", graph("Add", graph("Range", 0.0, count, 1.0), 1.0), count)
        angles.append(graph("Mul", graph("Reshape", fraction, shape), frequency * used))
    quarter_turn_for_cosines = channel % 2 * math.pi / 2
    return _as_sequence(graph, graph("Sin", graph("Add", graph("Add", *angles), quarter_turn_for_cosines)))


def _attend(graph: Graph, x: str, name: str, *, queries: str, keys: str, values: str) -> str:
    depth = _WIDTH // _HEADS

    def by_head(sequence: str, order: list[int]) -> str:
        return graph("Transpose", graph("Reshape", sequence, [1, -1, _HEADS, depth]), perm=order)

    q = by_head(_linear(graph, queries, f"{name}.q_proj", scale=depth**-0.5), [0, 2, 1, 3])
    k = by_head(_linear(graph, keys, f"{name}.k_proj"), [0, 2, 3, 1])
    v = by_head(_linear(graph, values, f"{name}.v_proj"), [0, 2, 1, 3])
    mixed = graph("MatMul", graph("Softmax", graph("MatMul", q, k), axis=-1), v)
    mixed = graph("Reshape", graph("Transpose", mixed, perm=[0, 2, 1, 3]), [1, -1, _WIDTH])
    return _normalise(graph, graph("Add", x, _linear(graph, mixed, f"{name}.out_proj")), f"{name}_layer_norm")


def _feed_forward(graph: Graph, x: str, name: str) -> str:
    y = _linear(graph, graph("Relu", _linear(graph, x, f"{name}.fc1")), f"{name}.fc2")
    return _normalise(graph, graph("Add", x, y), f"{name}.final_layer_norm")


def _linear(graph: Graph, x: str, name: str, scale: float = 1, output: str = "") -> str:
    weight, bias = graph.weights[f"{name}.weight"], graph.weights[f"{name}.bias"]
    return graph("Add", graph("MatMul", x, weight.T * scale), bias * scale, output=output)


def _normalise(graph: Graph, x: str, name: str) -> str:
    return graph("LayerNormalization", x, graph.weights[f"{name}.weight"], graph.weights[f"{name}.bias"])

"""Turning a model's convolutions to INT8, with ranges taken from real photos."""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import NodeProto, TensorProto

from kenpin.vision.engines.base import Tensors
from kenpin.vision.engines.onnxruntime import OnnxRuntime
from kenpin.vision.families.base import Family
from kenpin.vision.graphs.activations import SILU_MINIMUM
from kenpin.vision.graphs.graph import Graph, scalar
from kenpin.vision.graphs.layers import avoid_copies
from kenpin.vision.graphs.quantisers import MOVERS
from kenpin.vision.images import Pixels
from kenpin.vision.signature import ModelError

Range = tuple[float, float]

PER_CHANNEL_OPSET = 13
# SiLU is within 0.003 of zero below this.
SILU_FLAT_BELOW = -8.0


def quantise(model: onnx.ModelProto, family: Family, photos: Iterable[Pixels]) -> onnx.ModelProto:
    """The same model in standard QDQ form, which any ONNX engine runs.

    In float stay the first convolution, whatever the family computes outside the engine, and the last decoding nodes:
    scores and coordinates share no scale, so quantising those would round every score to 0.
    """
    if Graph(model).opset < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    graph = Graph(model)
    avoid_copies(graph)
    graph = Graph(graph.model())
    running = Graph(family.adapt(graph.source))
    convs = [conv for conv in running.nodes("Conv") if _worth_quantising(running, conv)]
    if not convs:
        raise ModelError("The model has no convolutions that can be quantised.")
    groups = _groups(running, _values(running, convs))
    ranges = _calibrate(running, family, photos, [value for group in groups for value in group])
    steps: dict[str, tuple[float, int]] = {}
    for group in groups:
        low, high = min(ranges[value][0] for value in group), max(ranges[value][1] for value in group)
        steps |= dict.fromkeys(group, _grid(low, high))
    for conv in convs:
        _quantise_weights(graph, conv, steps[conv.input[0]][0])
    for value, (step, zero) in steps.items():
        source = graph.producer(value)
        assert source is not None
        graph.rewire(source, source.input, {value: (exact := f"{value}_float")})
        grid = graph.store(scalar(step)), graph.store(np.array(zero, np.uint8))
        graph.add("DequantizeLinear", graph.add("QuantizeLinear", exact, *grid), *grid, name=value)
    return graph.model()


def _worth_quantising(graph: Graph, conv: NodeProto) -> bool:
    parameters = graph.parameters(conv)
    if parameters is None or parameters[0].dtype != np.float32 or graph.producer(conv.input[0], "Softmax"):
        return False
    return any(node.op_type == "Conv" for node in graph.needed([conv.input[0]]))


def _values(graph: Graph, convs: list[NodeProto]) -> set[str]:
    """The convolutions' inputs, and what lies between each sum and the next convolution."""
    inputs = {conv.input[0] for conv in convs}
    upstream = {value for node in graph.needed(list(inputs)) for value in node.output}
    readers = graph.consumers()
    between = set()
    for conv in convs:
        sums = [conv.output[0], *(node.output[0] for node in readers[conv.output[0]] if node.op_type == "Add")]
        for value in sums:
            after = [node.output[0] for node in readers[value] if node.op_type in ("Sigmoid", "Mul", "Relu")]
            between.update(after if [node.op_type for node in readers[value]] == ["Relu"] else [value, *after])
    return inputs | (between & upstream)


def _groups(graph: Graph, values: set[str]) -> list[list[str]]:
    """The values in sets that share a scale, because some are only moved to become the others."""
    groups = {value: {value} for value in values}
    for node in reversed(graph.needed(sorted(values))):
        if node.op_type in MOVERS and node.output[0] in groups:
            moved = [*(node.input if node.op_type == "Concat" else node.input[:1]), node.output[0]]
            merged = set[str]().union(*(groups.get(value, {value}) for value in moved))
            groups |= dict.fromkeys(merged, merged)
    return sorted(sorted(group) for group in {frozenset(group) for group in groups.values()})


def _calibrate(graph: Graph, family: Family, photos: Iterable[Pixels], values: list[str]) -> dict[str, Range]:
    """Each value's extremes in a photo, averaged over the photos, so that one odd photo does not coarsen the scale."""
    probes = [(graph.add("ReduceMin", value), graph.maximum(value)) for value in values]
    outputs = [output.name for output in graph.source.graph.output]
    engine = OnnxRuntime(
        graph.model(dict.fromkeys([*outputs, *(name for pair in probes for name in pair)], TensorProto.FLOAT))
    )
    seen = []

    def run(inputs: Tensors) -> Tensors:
        results = engine(inputs)
        seen.append([[results[name].item() for name in pair] for pair in probes])
        return {name: results[name] for name in outputs}

    for pixels in photos:
        family.find(run, pixels, 1)
    ranges = {value: (low, high) for value, (low, high) in zip(values, np.mean(seen, axis=0).tolist(), strict=True)}
    for value in values:
        if x := graph.silu_input(value):
            ranges[value] = SILU_MINIMUM, ranges[value][1]
            if x in ranges:
                ranges[x] = max(ranges[x][0], SILU_FLAT_BELOW), ranges[x][1]
        elif graph.producer(value, "Sigmoid"):
            ranges[value] = 0, 1
    return ranges


def _grid(low: float, high: float) -> tuple[float, int]:
    """The step and the zero point of 256 levels that span the range and hold 0 exactly."""
    low, high = min(low, 0), max(high, 0)
    step = max(high - low, 1e-6) / 255
    return step, min(255, int(np.ceil(-low / step - 0.4)))


def _quantise_weights(graph: Graph, conv: NodeProto, input_step: float) -> None:
    parameters = graph.parameters(conv)
    assert parameters is not None
    weights, bias = parameters
    # An engine holds the bias as a 32-bit count of input steps times weight steps.
    steps = np.maximum(abs(weights).max(axis=(1, 2, 3)) / 127, abs(bias) / input_step / 2**24).clip(1e-12)
    levels = np.round(weights / steps[:, None, None, None]).astype(np.int8)
    restored = graph.add(
        "DequantizeLinear",
        levels,
        steps.astype(np.float32),
        np.zeros(len(steps), np.int8),
        axis=0,
        name=f"{conv.input[1]} of {conv.output[0]}",
    )
    graph.rewire(conv, [conv.input[0], restored, *conv.input[2:]])

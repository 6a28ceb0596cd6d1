"""Rewrites that compute the same result with less work."""

import numpy as np
from onnx import TensorProto, helper

from kenpin.vision.graphs.graph import Graph, attributes, scalar

PIXELS = "pixels"


def take_pixels(graph: Graph, scale: float) -> None:
    """Take bytes as [1, height, width, 3] in place of planar floats. The engine converts them in one pass."""
    (planar,) = graph.inputs
    graph.inputs = [helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, [1, "height", "width", 3])]
    # The bound changes no value. It keeps OpenVINO from moving the conversion past the Transpose, which is then free.
    floats = graph.add("Min", graph.add("Cast", PIXELS, to=TensorProto.FLOAT), scalar(256))
    scaled = graph.add("Mul", floats, scalar(scale))
    if (kind := planar.type.tensor_type.elem_type) != TensorProto.FLOAT:
        scaled = graph.add("Cast", scaled, to=kind)
    graph.add("Transpose", scaled, perm=[0, 3, 1, 2], name=planar.name)


def avoid_copies(graph: Graph) -> None:
    _convolve_before_enlarging(graph)
    _convolve_halves_apart(graph)


def _convolve_before_enlarging(graph: Graph) -> None:
    """A 1x1 convolution of an enlarged map is the enlarged convolution, at a quarter of the cost."""
    for conv in graph.nodes("Conv"):
        joined = graph.producer(conv.input[0], "Concat")
        resize = joined and graph.producer(joined.input[0], "Resize")
        if not (joined and resize and len(joined.input) == 2 and attributes(joined)["axis"] == 1):
            continue
        settings, parameters = attributes(conv), graph.parameters(conv)
        source = graph.producer(graph.silu_input(resize.input[0]) or "", "Conv")
        small = source and graph.parameters(source)
        if not (parameters and small and len(resize.input) == 3 and settings.get("group", 1) == 1):
            continue
        weights, bias = parameters
        if weights.shape[2:] != (1, 1) or any(settings.get("pads", [])) or max(settings.get("strides", [1])) > 1:
            continue
        coarse, fine = np.split(weights, [len(small[0])], axis=1)
        enlarged = graph.add(
            "Resize", graph.add("Conv", resize.input[0], coarse), *resize.input[1:], **attributes(resize)
        )
        graph.add("Add", graph.add("Conv", joined.input[1], fine, bias), enlarged, name=conv.output[0])


def _convolve_halves_apart(graph: Graph) -> None:
    """Where a convolution's channels are split in two, two convolutions spare the copy."""
    for split in graph.nodes("Split"):
        conv = graph.producer(graph.silu_input(split.input[0]) or "", "Conv")
        parameters = conv and graph.parameters(conv)
        if not (conv and parameters and attributes(split).get("axis") == 1 and attributes(conv).get("group", 1) == 1):
            continue
        sizes = graph.constant(split.input[1]) if len(split.input) > 1 else attributes(split).get("split")
        cuts = len(split.output) if sizes is None else np.cumsum(sizes)[:-1]
        for output, weights, bias in zip(split.output, *(np.split(array, cuts) for array in parameters), strict=True):
            graph.silu(graph.add("Conv", conv.input[0], weights, bias, **attributes(conv)), name=output)

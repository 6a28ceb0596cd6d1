"""ResNet-50: pixels in, a feature map of 1/32 their width and height out."""

import numpy as np

from kenpin.vision.detr.graph import Graph

_ROOT = "model.backbone.conv_encoder.model"
_BLOCKS_PER_STAGE = (3, 4, 6, 3)


def backbone(graph: Graph, pixels: str) -> str:
    x = graph("Relu", _convolution(graph, pixels, f"{_ROOT}.conv1", f"{_ROOT}.bn1", stride=2))
    x = graph("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate(_BLOCKS_PER_STAGE, 1):
        for block in range(blocks):
            x = _bottleneck(graph, x, f"{_ROOT}.layer{stage}.{block}", stride=2 if stage > 1 and block == 0 else 1)
    return graph("Conv", x, *(graph.weights[f"model.input_projection.{part}"] for part in ("weight", "bias")))


def _bottleneck(graph: Graph, x: str, name: str, stride: int) -> str:
    y = graph("Relu", _convolution(graph, x, f"{name}.conv1", f"{name}.bn1"))
    y = graph("Relu", _convolution(graph, y, f"{name}.conv2", f"{name}.bn2", stride))
    y = _convolution(graph, y, f"{name}.conv3", f"{name}.bn3")
    if f"{name}.downsample.0.weight" in graph.weights:
        x = _convolution(graph, x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return graph("Relu", graph("Add", y, x))


def _convolution(graph: Graph, x: str, name: str, norm: str, stride: int = 1) -> str:
    """A convolution with the batch normalisation that follows it folded into its weights."""
    weights = graph.weights
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernel = weights[f"{name}.weight"] * scale[:, None, None, None]
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return graph("Conv", x, kernel, bias, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)

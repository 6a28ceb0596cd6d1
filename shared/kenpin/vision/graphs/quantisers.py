"""INT8 as ONNX writes it: a QuantizeLinear and DequantizeLinear pair on each 8-bit value."""

import onnx

from kenpin.vision.graphs.graph import Graph

# These only move values, so what goes in and what comes out share one scale.
MOVERS = ("Concat", "MaxPool", "Resize")


def is_quantised(model: onnx.ModelProto) -> bool:
    return any(node.op_type in ("QuantizeLinear", "QLinearConv", "ConvInteger") for node in model.graph.node)


def keep_only_before_convolutions(graph: Graph) -> None:
    """Leave in float what lies between one convolution's sum and the next one's input.

    ONNX Runtime needs a pair around every operator. OpenVINO is faster and more accurate without them.
    """
    readers = graph.consumers()

    def reaches_convolution(value: str) -> bool:
        return any(
            reader.op_type == "Conv"
            or (
                reader.op_type in (*MOVERS, "QuantizeLinear", "DequantizeLinear")
                and reaches_convolution(reader.output[0])
            )
            for reader in readers[value]
        )

    originals = {}
    for node in graph.nodes("DequantizeLinear"):
        if quantiser := graph.producer(node.input[0], "QuantizeLinear"):
            source = graph.producer(quantiser.input[0])
            moved = source and source.op_type in MOVERS and graph.producer(source.input[0], "DequantizeLinear")
            if moved or not reaches_convolution(node.output[0]):
                originals[node.output[0]] = quantiser.input[0]
    for node in graph.nodes():
        if originals.keys() & set(node.input):
            graph.rewire(node, [originals.get(value, value) for value in node.input])

"""SiLU without an exponential, for CPUs on which that takes a sixth of a small model's time.

x * sigmoid(x) is x / (1 + exp(-x)), and exp(-x) is exp(-x / 16) squared four times. A short polynomial stands for the
inner term. Its coefficients minimise the largest error of the whole function over all x.
"""

import math
from collections.abc import Mapping, Sequence

from onnx import NodeProto, TensorProto

from kenpin.vision.graphs.graph import Graph, scalar

# Within 0.0001 of SiLU.
CUBIC = (-3.991175660413235e-05, 0.0019665619077002456, -0.06250914316922512, 0.9999685993899761)
# Within 0.002, which is far less than a step of an 8-bit value. It is followed only as far as it falls.
QUADRATIC = (0.0019200440622762784, -0.06289015649978821, 1.000151410695334)
QUADRATIC_TURN = -QUADRATIC[1] / (2 * QUADRATIC[0])
SILU_MINIMUM = -0.2785
# Each replacement costs compile time and memory, which a smaller map does not repay.
SMALLEST_MAP = 140_000


def approximate_silu(graph: Graph, sizes: Mapping[str, int]) -> None:
    """`sizes` gives the number of elements in each value."""
    readers = graph.consumers()
    for product in graph.nodes("Mul"):
        if (x := graph.silu_input(value := product.output[0])) and sizes.get(x, 0) >= SMALLEST_MAP:
            inner = graph.add("Relu", _polynomial(graph, x, CUBIC))
            graph.add("Div", x, graph.add("Add", _sixteenth_power(graph, inner), scalar(1)), name=value)
            for reader in readers[value]:
                if reader.op_type == "QuantizeLinear":
                    _straight_to_bytes(graph, x, reader)


def _straight_to_bytes(graph: Graph, x: str, quantiser: NodeProto) -> None:
    """SiLU and rounding in one. Bounding x bounds the result, so a cast does for the rounding."""
    step, zero = (graph.constant(name) for name in [*quantiser.input, ""][1:3])
    if step is None or zero is None or step.ndim or zero.dtype != "uint8" or (zero + 0.4) * step < -SILU_MINIMUM:
        return
    top = limit = (255 - int(zero)) * float(step)
    for _ in range(20):
        limit = top * (1 + math.exp(-limit))
    if top < 1:  # The polynomial's error would be a whole step.
        return
    bounded = graph.add("Min", x, scalar(limit))
    falling = bounded if limit <= QUADRATIC_TURN else graph.add("Min", x, scalar(QUADRATIC_TURN))
    decay = _sixteenth_power(graph, _polynomial(graph, falling, QUADRATIC))
    steps = graph.add("Div", bounded, graph.add("Add", graph.add("Mul", decay, step), step))
    graph.add("Cast", graph.add("Add", steps, scalar(zero + 0.5)), to=TensorProto.UINT8, name=quantiser.output[0])


def _polynomial(graph: Graph, x: str, coefficients: Sequence[float]) -> str:
    value = graph.add("Add", graph.add("Mul", x, scalar(coefficients[0])), scalar(coefficients[1]))
    for coefficient in coefficients[2:]:
        value = graph.add("Add", graph.add("Mul", value, x), scalar(coefficient))
    return value


def _sixteenth_power(graph: Graph, value: str) -> str:
    for _ in range(4):
        value = graph.add("Mul", value, value)
    return value

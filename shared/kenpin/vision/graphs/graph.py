"""An ONNX graph that can be searched and edited."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper


def scalar(value: float) -> NDArray[np.float32]:
    return np.array(value, np.float32)


def attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


class Graph:
    """Values are known by name. Editing leaves the source model untouched, and `model` drops what is unused."""

    def __init__(self, source: onnx.ModelProto) -> None:
        self.source = source
        weights = {tensor.name: tensor for tensor in source.graph.initializer}
        self.inputs = [value for value in source.graph.input if value.name not in weights]
        self._weights = weights
        self._producers = {name: node for node in source.graph.node for name in node.output}
        taken = {*weights, *self._producers}
        self._unused_names = (name for number in count() if (name := f"kenpin_{number}") not in taken)
        self.opset = next(entry.version for entry in source.opset_import if entry.domain in ("", "ai.onnx"))

    def nodes(self, kind: str | None = None) -> list[NodeProto]:
        distinct = {id(node): node for node in self._producers.values()}
        return [node for node in distinct.values() if kind in (None, node.op_type)]

    def producer(self, value: str, kind: str | None = None) -> NodeProto | None:
        node = self._producers.get(value)
        return node if node and kind in (None, node.op_type) else None

    def consumers(self) -> defaultdict[str, list[NodeProto]]:
        """The nodes that read each value, as the graph stands now."""
        readers = defaultdict(list)
        for node in self.nodes():
            for value in node.input:
                readers[value].append(node)
        return readers

    def constant(self, value: str) -> NDArray[Any] | None:
        if value in self._weights:
            return numpy_helper.to_array(self._weights[value])
        if node := self.producer(value, "Constant"):
            return numpy_helper.to_array(node.attribute[0].t)
        if node := self.producer(value, "Identity"):
            return self.constant(node.input[0])
        return None

    def add(self, kind: str, *inputs: str | NDArray[Any], name: str | None = None, **settings: Any) -> str:
        """Add a node, with arrays as constants. Given the `name` of a value, it takes over producing that value."""
        names = [value if isinstance(value, str) else self.store(value) for value in inputs]
        name = name or next(self._unused_names)
        self._producers[name] = helper.make_node(kind, names, [name], **settings)
        return name

    def rewire(self, node: NodeProto, inputs: Sequence[str], renamed: Mapping[str, str] | None = None) -> None:
        """Give a node other inputs, and other names for some of its outputs."""
        changed = NodeProto()
        changed.CopyFrom(node)
        changed.input[:] = inputs
        changed.output[:] = [(renamed or {}).get(value, value) for value in node.output]
        self._producers.update(dict.fromkeys(changed.output, changed))

    def silu_input(self, value: str) -> str | None:
        """The x for which this value is x * sigmoid(x)."""
        product = self.producer(value, "Mul")
        sigmoid = product and self.producer(product.input[1], "Sigmoid")
        return sigmoid.input[0] if product and sigmoid and sigmoid.input[0] == product.input[0] else None

    def silu(self, value: str, name: str | None = None) -> str:
        return self.add("Mul", value, self.add("Sigmoid", value), name=name)

    def maximum(self, value: str, axis: int | None = None) -> str:
        if axis is None:
            return self.add("ReduceMax", value)
        if self.opset < 18:
            return self.add("ReduceMax", value, axes=[axis])
        return self.add("ReduceMax", value, np.array([axis], np.int64))

    def parameters(self, conv: NodeProto) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """The weights and bias of a convolution, if they are plain constants."""
        weights = self.constant(conv.input[1])
        if weights is None:
            return None
        bias = self.constant(conv.input[2]) if len(conv.input) > 2 else np.zeros(len(weights), weights.dtype)
        return None if bias is None else (weights, bias)

    def model(self, outputs: Mapping[str, int] | None = None) -> onnx.ModelProto:
        """The model that computes `outputs` (names and element types), by default those of the source."""
        values = [helper.make_tensor_value_info(name, kind, None) for name, kind in (outputs or {}).items()]
        values = values or list(self.source.graph.output)
        nodes = self.needed([value.name for value in values])
        used = dict.fromkeys(name for node in nodes for name in node.input)
        weights = [self._weights[name] for name in used if name in self._weights]
        model = helper.make_model(
            helper.make_graph(nodes, self.source.graph.name, self.inputs, values, weights),
            opset_imports=self.source.opset_import,
            ir_version=self.source.ir_version,
        )
        model.metadata_props.extend(self.source.metadata_props)
        return model

    def needed(self, values: Sequence[str]) -> list[NodeProto]:
        """The nodes that these values depend on, in an order in which they can run."""
        ordered: dict[str, NodeProto] = {}
        pending = list(reversed(values))
        while pending:
            node = self._producers.get(pending[-1])
            waiting = node and [
                name for name in node.input if (source := self.producer(name)) and source.output[0] not in ordered
            ]
            if waiting:
                pending += reversed(waiting)
                continue
            pending.pop()
            if node:
                ordered.setdefault(node.output[0], node)
        return list(ordered.values())

    def store(self, array: NDArray[Any]) -> str:
        name = next(self._unused_names)
        self._weights[name] = numpy_helper.from_array(array, name)
        return name

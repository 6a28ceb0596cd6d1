"""What an ONNX file says about itself."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import onnx

from kenpin.errors import KenpinError

# None stands for an axis of any length.
Shape = tuple[int | None, ...]


class ModelError(KenpinError):
    """A model that Kenpin cannot run."""


@dataclass(frozen=True)
class Signature:
    inputs: Mapping[str, Shape]
    outputs: Mapping[str, Shape]
    metadata: Mapping[str, str]

    @classmethod
    def of(cls, model: onnx.ModelProto) -> Self:
        weights = {tensor.name for tensor in model.graph.initializer}
        return cls(
            _shapes(value for value in model.graph.input if value.name not in weights),
            _shapes(model.graph.output),
            {entry.key: entry.value for entry in model.metadata_props},
        )

    def __str__(self) -> str:
        return f"it takes {_describe(self.inputs)} and returns {_describe(self.outputs)}"


def _shapes(values: Iterable[onnx.ValueInfoProto]) -> dict[str, Shape]:
    return {
        value.name: tuple(axis.dim_value if axis.dim_value > 0 else None for axis in value.type.tensor_type.shape.dim)
        for value in values
    }


def _describe(shapes: Mapping[str, Shape]) -> str:
    return ", ".join(f"{name} [{', '.join(str(axis or '?') for axis in shape)}]" for name, shape in shapes.items())

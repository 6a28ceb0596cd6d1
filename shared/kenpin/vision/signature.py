"""What an ONNX file says about itself."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx.external_data_helper import load_external_data_for_model, uses_external_data

from kenpin.errors import KenpinError

# None stands for an axis of any length.
Shape = tuple[int | None, ...]

_OTHER_FILES = {
    b"PK": "a zip archive, as PyTorch weights are: convert those with `kenpin models export`",
    b"version https://git-lfs": "a Git LFS pointer: fetch the real file with `git lfs pull`",
    b"<": "XML or a web page",
    b"\x08": "an ONNX file that is damaged or cut short",
}


class ModelError(KenpinError):
    """A model that Kenpin cannot run."""


def read_model(path: Path) -> tuple[onnx.ModelProto, str]:
    """The model and its SHA-256."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"The model {path} cannot be read: {error.strerror}.") from error
    model = onnx.ModelProto()
    try:
        model.ParseFromString(content)
    except DecodeError:
        model.Clear()
    if not model.graph.node:
        found = next((kind for start, kind in _OTHER_FILES.items() if content.startswith(start)), None)
        found = found or (f"a file that starts with {content[:16]!r}" if content else "an empty file")
        raise ModelError(f"{path} is not a whole ONNX model. It is {found}.")
    if any(map(uses_external_data, model.graph.initializer)):
        try:
            load_external_data_for_model(model, str(path.parent))
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise ModelError(f"{path} keeps its weights in another file, which cannot be read: {error}") from error
        content = model.SerializeToString()
    return model, hashlib.sha256(content).hexdigest()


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

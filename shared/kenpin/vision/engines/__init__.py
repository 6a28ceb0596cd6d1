"""The libraries that run a graph, and the rule that chooses one.

The choice follows from the model and the CPU's features, never from timing, so that every process on a machine gives
the same detections.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Literal

import onnx

from kenpin.vision.engines.base import Engine, InputShape, cpu_has
from kenpin.vision.engines.onnxruntime import OnnxRuntime
from kenpin.vision.engines.openvino import OpenVino
from kenpin.vision.signature import ModelError

EngineChoice = Literal["auto", "onnxruntime", "openvino"]


def start_engine(model: onnx.ModelProto, shapes: Sequence[InputShape], choice: EngineChoice, threads: int) -> Engine:
    """`shapes` lists every shape that the input will have, for the graphs where these are few."""
    installed = find_spec("openvino") is not None
    if choice == "openvino" and not installed:
        raise ModelError("OpenVINO is not installed. Install it, or choose the engine onnxruntime.")
    if choice == "openvino" or (choice == "auto" and installed and shapes and cpu_has("AVX2")):
        return OpenVino(model, shapes, threads)
    return OnnxRuntime(model, threads)

"""OpenVINO, which is faster on x86. A small model is compiled once for each input shape, and kept on disk."""

import hashlib
import math
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from kenpin.vision.cache import kept
from kenpin.vision.engines.base import CPU_FEATURES, InputShape, Tensors, cpu_has
from kenpin.vision.graphs.activations import approximate_silu
from kenpin.vision.graphs.graph import Graph
from kenpin.vision.graphs.quantisers import is_quantised, keep_only_before_convolutions
from kenpin.vision.memory import return_free_memory

# Each compiled shape holds a copy of the weights. A larger model also gains little, so it is compiled for any shape.
MAX_BYTES_FOR_ALL_SHAPES = 100_000_000


class OpenVino:
    name = "openvino"

    def __init__(self, model: onnx.ModelProto, shapes: Sequence[InputShape], threads: int) -> None:
        os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
        import openvino

        self._core = openvino.Core()
        self._model = model
        capabilities = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        # Graphs with known shapes leave their boxes to be decoded in float. In bf16, coordinates lose whole pixels.
        self.precision = "int8" if is_quantised(model) else "bf16" if shapes and "BF16" in capabilities else "fp32"
        content = model.SerializeToString()
        is_light = 0 < len(content) * len(shapes) <= MAX_BYTES_FOR_ALL_SHAPES
        self._settings = {
            # Threads can change the order of sums. A light model is quick on one, and compiles once for all callers.
            "INFERENCE_NUM_THREADS": 1 if is_light else threads,
            "NUM_STREAMS": 1,
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_PRECISION_HINT": "bf16" if self.precision == "bf16" else "f32",
        }
        # On CPUs with AMX, OpenVINO crashes on INT8 graphs that are compiled for any shape.
        fixed = is_light or len(shapes) == 1 or (self.precision == "int8" and cpu_has("AVX512FP16"))
        self._shapes: Sequence[InputShape | None] = shapes if shapes and fixed else [None]
        self._identity = (
            hashlib.sha256(content).hexdigest(),
            openvino.__version__,
            sorted(CPU_FEATURES),
            self._settings,
        )
        self._outputs = [output.name for output in model.graph.output]
        self._requests: dict[InputShape | None, Any] = {}
        self._blobs: list[Any] = []  # An imported model points into its blob, and does not keep it alive.
        self._room: dict[int, NDArray[np.uint8]] = {}
        self._compiling = {shape: threading.Lock() for shape in self._shapes}

    def __call__(self, inputs: Tensors) -> Tensors:
        request = self._request(None if self._shapes == [None] else next(iter(inputs.values())).shape)
        outputs = request.infer(dict(inputs), share_inputs=True, share_outputs=True)
        return dict(zip(self._outputs, outputs.to_tuple(), strict=True))

    def warm_up(self) -> None:
        def compile_all() -> None:
            for shape in self._shapes:
                if threading.main_thread().is_alive():  # Otherwise the process is waiting to end.
                    self._request(shape)

        threading.Thread(target=compile_all, name="compile", daemon=False).start()

    def _request(self, shape: InputShape | None) -> Any:
        with self._compiling[shape]:
            if shape not in self._requests:
                self._requests[shape] = self._load(shape)
                if len(self._requests) == len(self._shapes):
                    self._model = onnx.ModelProto()  # Its weights are not needed again.
                return_free_memory()
            return self._requests[shape]

    def _load(self, shape: InputShape | None) -> Any:
        from openvino import Tensor

        if shape is None:
            return self._compile(None).create_infer_request()
        key = repr((self._identity, shape))
        stored = kept("compiled", key, lambda: self._compile(shape).export_model().getvalue())
        self._blobs.append(blob := Tensor(np.frombuffer(stored, np.uint8), shared_memory=True))
        request = self._core.import_model(blob, "CPU", self._settings).create_infer_request()
        # One shape runs at a time, so all write their outputs to the same memory.
        growth = max(math.prod(each or ()) for each in self._shapes) / math.prod(shape)
        for number, own in enumerate(tensor.data for tensor in request.output_tensors):
            room = self._room.setdefault(number, np.empty(round(own.nbytes * growth), np.uint8))
            request.set_output_tensor(number, Tensor(np.ndarray(own.shape, own.dtype, room), shared_memory=True))
        return request

    def _compile(self, shape: InputShape | None) -> Any:
        graph = Graph(self._model)
        keep_only_before_convolutions(graph)
        model = self._read(graph, shape)
        # Only for a fixed shape does OpenVINO fuse the polynomial into one pass. AVX-512 has a quick exponential.
        if shape and not cpu_has("AVX512F"):
            values = [value for node in model.get_ops() for value in node.outputs() if value.partial_shape.is_static]
            approximate_silu(graph, {name: math.prod(value.shape) for value in values for name in value.names})
            model = self._read(graph, shape)
        return self._core.compile_model(model, "CPU", self._settings)

    def _read(self, graph: Graph, shape: InputShape | None) -> Any:
        model = self._core.read_model(graph.model().SerializeToString())
        if shape:
            model.reshape(list(shape))
        return model

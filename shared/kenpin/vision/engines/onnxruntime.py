"""ONNX Runtime, which runs on every CPU."""

import os

import onnx

from kenpin.vision.engines.base import Tensors
from kenpin.vision.graphs.quantisers import is_quantised


class OnnxRuntime:
    name = "onnxruntime"

    def __init__(self, model: onnx.ModelProto, threads: int = 1, *, optimise: bool = True, arena: bool = True) -> None:
        """An `arena` keeps the memory of the largest run, which a small graph does not repay."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # It would keep a block for every input shape.
        options.enable_cpu_mem_arena = arena
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        self._session.disable_fallback()
        self._session._model_bytes = None  # A whole copy of the model, which only the fallback would read.
        self._outputs = [output.name for output in self._session.get_outputs()]
        self.precision = "int8" if is_quantised(model) else "fp32"

    def __call__(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))

    def warm_up(self) -> None:
        """Nothing is compiled."""

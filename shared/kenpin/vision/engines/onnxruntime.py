"""ONNX Runtime, which runs on every CPU."""

import os

import onnx

from kenpin.vision.families.base import Tensors


class OnnxRuntime:
    def __init__(self, model: onnx.ModelProto, threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        self.outputs = [output.name for output in self.session.get_outputs()]

    def __call__(self, inputs: Tensors) -> Tensors:
        return dict(zip(self.outputs, self.session.run(None, inputs), strict=True))

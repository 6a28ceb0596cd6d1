"""Ultralytics behind FastAPI or LitServe: `python -m benchmarks.peer_server FRAMEWORK MODEL PORT WORKERS THREADS`."""

import sys

import cv2
import litserve
import numpy as np
import uvicorn
from fastapi import FastAPI, Request, UploadFile


def load(path, threads):
    """With `threads`, every engine is held to that many: by default, two workers would fight over the cores."""
    from ultralytics import YOLO

    if threads:
        _limit_engines(threads)
    model = YOLO(path, task="detect")
    detect(model, cv2.imencode(".jpg", np.zeros((480, 640, 3), np.uint8))[1].tobytes())
    if threads:
        sys.modules["torch"].set_num_threads(threads)  # Ultralytics sets its own number at the first photo.
    return model


def _limit_engines(threads):
    import onnxruntime
    import openvino

    session, compile_model = onnxruntime.InferenceSession.__init__, openvino.Core.compile_model

    def limited_session(self, path, sess_options=None, **others):
        options = sess_options or onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session(self, path, options, **others)

    def limited_compile(self, model, device_name, config=None):
        limits = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        return compile_model(self, model, "CPU", (config or {}) | limits)

    onnxruntime.InferenceSession.__init__, openvino.Core.compile_model = limited_session, limited_compile


def detect(model, data):
    result = model(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR), verbose=False)[0]
    rows = result.boxes.data.tolist()
    return {"detections": [{"label": result.names[int(row[5])], "confidence": row[4], "box": row[:4]} for row in rows]}


class LitDetector(litserve.LitAPI):
    def __init__(self, path, threads):
        super().__init__()
        self.path, self.threads = path, threads

    def setup(self, device):
        self.model = load(self.path, self.threads)

    def decode_request(self, request: Request):
        return request["image"].file.read()

    def predict(self, data):
        return detect(self.model, data)


def main(framework, path, port, workers, threads):
    options = {"host": "127.0.0.1", "port": int(port), "log_level": "error"}
    if framework == "litserve":
        server = litserve.LitServer(LitDetector(path, int(threads)), accelerator="cpu", workers_per_device=int(workers))
        return server.run(num_api_servers=1, generate_client_file=False, **options)
    app, model = FastAPI(), load(path, int(threads))

    @app.post("/predict")
    async def predict(image: UploadFile):
        return detect(model, await image.read())

    @app.get("/health")
    async def health():
        return "ok"

    return uvicorn.run(app, **options)


if __name__ == "__main__":
    main(*sys.argv[1:])

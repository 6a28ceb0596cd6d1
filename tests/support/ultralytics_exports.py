"""Run in a folder that holds photo.png: exports networks with random weights, and saves Ultralytics' detections."""

import json
import shutil
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from ultralytics import YOLO

EXPORTS = {
    "with-nms": {"dynamic": True},
    "end-to-end": {"dynamic": True, "nms": False},
    "nms-inside": {"nms": True, "conf": 0.3},
}
SIZE = 256


def lively(name):
    """An untrained network scores every cell alike. This one is normalised on the photo, so that its scores spread."""
    torch.manual_seed(0)
    model = YOLO(name)
    for key, module in model.model.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.constant_(module.weight, 0.3)
        elif isinstance(module, torch.nn.Conv2d) and "cv3" in key and module.bias is not None:
            torch.nn.init.normal_(module.weight, std=0.8)
            torch.nn.init.constant_(module.bias, -5)
    with torch.no_grad():
        model.model.train()(torch.tensor(np.array(Image.open("photo.png"))).permute(2, 0, 1)[None] / 255)
    model.model.eval()
    return model


if __name__ == "__main__":
    network = lively("yolo26n.yaml")
    for form, settings in EXPORTS.items():
        shutil.move(network.export(format="onnx", imgsz=SIZE, simplify=False, **settings), f"{form}.onnx")
        result = YOLO(f"{form}.onnx", task="detect").predict("photo.png", conf=0.1, imgsz=SIZE, max_det=3000)[0]
        rows = result.boxes.data.tolist()
        records = [{"label": result.names[int(label)], "confidence": score, "box": box} for *box, score, label in rows]
        Path(f"{form}.json").write_text(json.dumps(records))

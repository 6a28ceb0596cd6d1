"""The process that `run_ultralytics` starts, in a folder that holds `weights.pt`."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from kenpin.vision.images import decode


def export(model: Any) -> None:
    model.export(format="onnx", dynamic=True, simplify=False, device="cpu")


def detect(model: Any) -> None:
    """Ultralytics' own detections on one core, for the photos and floor on standard input."""
    import torch

    order = json.load(sys.stdin)
    settings = {"conf": order["floor"], "device": "cpu", "verbose": False, "max_det": 3000}
    answers = []
    model.predict(decode(Path(order["photos"][0]).read_bytes()).pixels, **settings)
    torch.set_num_threads(1)
    for photo in order["photos"]:
        start = time.process_time()
        picture = decode(Path(photo).read_bytes())
        boxes = model.predict(picture.pixels[..., ::-1].copy(), **settings)[0].boxes
        seconds = time.process_time() - start
        records = [
            {"label": model.names[int(label)], "confidence": score, "box": box}
            for *box, score, label in boxes.data.tolist()
        ]
        answers.append({"width": picture.width, "height": picture.height, "detections": records, "seconds": seconds})
    Path("detections.json").write_text(json.dumps(answers), "utf-8")


def main() -> None:
    from ultralytics import YOLO

    try:
        model = YOLO("weights.pt")
        if model.task != "detect":
            sys.exit(f"it is a model for the task {model.task!r}, and Kenpin runs detectors.")
        {"export": export, "detect": detect}[sys.argv[1]](model)
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))


if __name__ == "__main__":
    main()

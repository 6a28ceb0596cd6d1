"""What Ultralytics itself makes of PyTorch weights, to compare an export with."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from kenpin.shapes.annotations import Answer
from kenpin.shapes.detections import Detections
from kenpin.stats.evaluation.coco import AP_FLOOR
from kenpin.training.export import run_ultralytics
from kenpin.vision.comparison import Trial


def try_weights(weights: Path, photos: Sequence[Path]) -> Trial:
    order = {"photos": [str(photo.absolute()) for photo in photos], "floor": AP_FLOOR}
    with run_ultralytics("detect", weights, json.dumps(order)) as folder:
        answers = json.loads((folder / "detections.json").read_bytes())
    found = [
        (Answer(str(photo), answer["width"], answer["height"]), Detections.from_records(answer["detections"]))
        for photo, answer in zip(photos, answers, strict=True)
    ]
    return Trial("pytorch fp32", weights.stat().st_size, found, [answer["seconds"] for answer in answers])


def sample_photos() -> list[Path]:
    """The photos that come with Ultralytics."""
    package = find_spec("ultralytics")
    return sorted(Path(package.origin).parent.glob("assets/*.jpg")) if package and package.origin else []

"""The kinds of detector that Kenpin can read."""

from collections.abc import Sequence

from kenpin.vision.families.base import Family
from kenpin.vision.families.detr import Detr
from kenpin.vision.families.ultralytics import Ultralytics
from kenpin.vision.families.yolox import Yolox
from kenpin.vision.signature import ModelError, Signature

FAMILIES: tuple[type[Family], ...] = (Detr, Yolox, Ultralytics)


def recognise(signature: Signature, labels: Sequence[str] | None = None) -> Family:
    for family in FAMILIES:
        if family.recognises(signature):
            return family(signature, labels)
    raise ModelError(
        f"This kind of model is not supported: {signature}. "
        "Kenpin runs Ultralytics (YOLOv8, YOLO11, YOLO26), YOLOX and DETR detectors."
    )

"""DETR: a fixed number of queries, each answering with one box and a class or "no object"."""

import json
from collections.abc import Sequence

import numpy as np
from PIL import Image

from kenpin.vision.families.base import Family, Found, Run
from kenpin.vision.families.labels import COCO_LABELS, choose_labels
from kenpin.vision.families.suppression import corners
from kenpin.vision.images import Pixels
from kenpin.vision.signature import ModelError, Signature

# The sizes that DETR was trained on. A photo within them is read as it is: enlarging it costs three times the work.
SHORTER_SIDE, LONGEST_SIDE = (480, 800), 1333
MEAN, DEVIATION = np.array([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32)[..., None, None]
# A model trained on COCO has a column for each category id up to 90, of which these name nothing in the data.
COCO_IDS, UNUSED_COCO_IDS = 91, (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
# Once this share of its queries is taken, DETR misses some and loses confidence in the rest.
USABLE_SHARE_OF_QUERIES = 0.5


class Detr(Family):
    name = "detr"
    confidence = 0.8
    review_below = 0.9

    @classmethod
    def recognises(cls, signature: Signature) -> bool:
        return "pixel_values" in signature.inputs and {"logits", "pred_boxes"} <= signature.outputs.keys()

    def __init__(self, signature: Signature, labels: Sequence[str] | None) -> None:
        match signature.inputs["pixel_values"], signature.outputs["logits"], signature.inputs.get("pixel_mask", ()):
            case (_, 3 | None, height, width), (_, _, int(columns)), mask if (
                signature.inputs.keys() <= {"pixel_values", "pixel_mask"} and "pred_masks" not in signature.outputs
            ):
                self.fixed_size = (height, width) if height and width else None
                self.mask_shape = mask
            case _:
                raise ModelError(f"This kind of DETR is not supported: {signature}.")
        self.longest_side = max(self.fixed_size or [LONGEST_SIDE])
        self.columns = np.arange(columns - 1)
        own = json.loads(signature.metadata.get("labels", "null"))
        if len(self.columns) == COCO_IDS and len(labels or own or COCO_LABELS) != COCO_IDS:
            self.columns, own = np.delete(self.columns, UNUSED_COCO_IDS), own or COCO_LABELS
        self.labels = choose_labels(labels, own, len(self.columns))

    def find(self, run: Run, pixels: Pixels, floor: float) -> Found:
        height, width = pixels.shape[:2]
        rows, columns = self.fixed_size or input_size(height, width)
        resized = np.asarray(Image.fromarray(pixels).resize((columns, rows), Image.Resampling.BILINEAR))
        inputs = {"pixel_values": ((resized.transpose(2, 0, 1).astype(np.float32, "C") / 255 - MEAN) / DEVIATION)[None]}
        if self.mask_shape:
            inputs["pixel_mask"] = np.ones((1, self.mask_shape[1] or rows, self.mask_shape[2] or columns), np.int64)
        outputs = run(inputs)

        logits, places = outputs["logits"][0].astype(np.float64), outputs["pred_boxes"][0].astype(np.float64)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        chances = odds[:, self.columns] / odds.sum(axis=1, keepdims=True)
        scores = chances.max(axis=1)
        kept = scores >= floor
        boxes = corners(places[kept, :2], places[kept, 2:]) * (width, height, width, height)
        crowded = np.mean(chances.sum(axis=1) > 0.5) >= USABLE_SHARE_OF_QUERIES
        return Found(boxes, chances[kept].argmax(axis=1), scores[kept], cap_score=1.0 if crowded else None)


def input_size(height: int, width: int) -> tuple[int, int]:
    """The height and width, nearest to the photo's own, that lie within the sizes of training."""
    shorter, longer = sorted((height, width))
    scale = min(float(np.clip(shorter, *SHORTER_SIDE)) / shorter, LONGEST_SIDE / longer)
    return max(1, round(height * scale)), max(1, round(width * scale))

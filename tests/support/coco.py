"""A model's mAP on the reference photos, by pycocotools."""

import json

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.support.reference import reference


def mean_ap(detector):
    folder = reference("data/coco_val")
    truth = COCO()
    truth.dataset = json.loads((folder / "instances.json").read_bytes())
    truth.createIndex()
    ids = {category["name"]: category["id"] for category in truth.dataset["categories"]}
    results = []
    for image in truth.dataset["images"]:
        for record in detector.detect(
            (folder / "images" / image["file_name"]).read_bytes(), 0.001
        ).candidates.records():
            x1, y1, x2, y2 = record["box"]
            found = {"category_id": ids[record["label"]], "bbox": [x1, y1, x2 - x1, y2 - y1]}
            results.append(found | {"image_id": image["id"], "score": record["confidence"]})
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    # The headline figure alone: all sizes together, 100 detections. The other eleven take most of the time.
    evaluation.params.areaRng, evaluation.params.maxDets = evaluation.params.areaRng[:1], [100]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"]
    return 100 * precision[precision >= 0].mean()

"""Labelled photos with a model's candidates, for simulations in which the truth stands in for reviewers."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np

from kenpin.shapes.detections import Detections
from kenpin.stats.routing import DOUBT_FLOOR, Policy, route
from tests.support.reference import reference

YOLO = Policy(confidence=0.25, review_below=0.5)


@dataclass(frozen=True)
class Photos:
    names: list
    candidates: list
    truths: list

    def routed(self, policy=YOLO):
        return [route(policy, each) for each in self.candidates]


@cache
def coco_val(label=None):
    """Crowd regions are left out of the truth, because a reviewer draws none."""
    folder = reference("data/coco_val")
    truth = json.loads((folder / "instances.json").read_text())
    names = {each["id"]: each["name"] for each in truth["categories"]}

    def by_image(records):
        found = defaultdict(list)
        for each in records:
            name, score, (x, y, width, height) = names[each["category_id"]], each.get("score", 1), each["bbox"]
            if label in (None, name) and score >= DOUBT_FLOOR and not each.get("iscrowd"):
                found[each["image_id"]].append(
                    {"label": name, "confidence": score, "box": [x, y, x + width, y + height]}
                )
        return [Detections.from_records(found[image["id"]]) for image in truth["images"]]

    candidates = by_image(json.loads((folder / "yolo11n_detections.json").read_text()))
    return Photos([image["file_name"] for image in truth["images"]], candidates, by_image(truth["annotations"]))


@cache
def synthetic(count=300):
    """Scenes of none to many objects. A candidate is a real object about as often as its score says."""
    random = np.random.default_rng(0)
    candidates, truths = [], []
    for _ in range(count):
        size = random.geometric(0.3) - 1
        scores = random.beta(2, 1, size) if random.random() < 0.5 else random.uniform(0.9, 1, size)
        boxes = np.arange(size)[:, None] * 20.0 + [0, 0, 10, 10]
        found = Detections(boxes, random.choice(np.array(["red", "blue"], object), size), scores)
        candidates.append(found)
        truths.append(found[random.random(size) < np.minimum(1.1 * scores, 1)])
    return Photos([f"{index}.png" for index in range(count)], candidates, truths)

"""Times Potato's public functions. benchmarks/agreement.py runs this in Potato's own environment."""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path


def boxes(records):
    from potato.server_utils.iaa.geometry_agreement import geometry_agreement

    items = defaultdict(dict)
    for record in records:
        width, height = record["width"], record["height"]
        items[record["image"]][record["annotator"]] = [
            {
                "type": "bbox",
                "label": label,
                "coordinates": {
                    "x": x1 / width,
                    "y": y1 / height,
                    "width": (x2 - x1) / width,
                    "height": (y2 - y1) / height,
                },
            }
            for label, (x1, y1, x2, y2) in ((each["label"], each["box"]) for each in record["objects"])
        ]
    start = time.perf_counter()
    result = geometry_agreement(items, max_pairs=sys.maxsize)
    return {"seconds": time.perf_counter() - start, "result": result}


def cuboids(sides):
    from potato.server_utils.iaa.geometry import iou_cuboid_3d

    a, b = ([{"type": "cuboid_3d", "center": r[:3], "size": r[3:6], "rotation": r[6:]} for r in side] for side in sides)
    start = time.perf_counter()
    iou = list(map(iou_cuboid_3d, a, b))
    return {"seconds": time.perf_counter() - start, "iou": iou}


if __name__ == "__main__":
    task, file = sys.argv[1:]
    print(json.dumps({"boxes": boxes, "cuboids": cuboids}[task](json.loads(Path(file).read_text())), default=str))

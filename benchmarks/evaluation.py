"""The whole `kenpin evaluate` command beside pycocotools and faster-coco-eval, on the same synthetic files."""

import argparse
import os
import subprocess
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgspec
import numpy as np

from kenpin import formats
from kenpin.stats.evaluation.matching import Matching
from kenpin.stats.evaluation.scores import score
from kenpin.stats.evaluation.study import Settings, evaluate

IMAGES, LABELS, DETECTIONS_AN_IMAGE = 5000, 80, 80
PEERS = {
    "faster-coco-eval": (2, "from faster_coco_eval import COCO, COCOeval_faster as COCOeval"),
    "pycocotools": (10, "from pycocotools.coco import COCO; from pycocotools.cocoeval import COCOeval"),
}
PEER_SCRIPT = """
import sys
truth = COCO(sys.argv[1])
run = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
run.evaluate(); run.accumulate(); run.summarize()
print(run.stats[0])
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


def write_set(folder: Path, images: int) -> tuple[Path, Path]:
    """Like COCO's validation set: seven objects an image, a few common labels, and mostly faint detections."""
    rng = np.random.default_rng(0)
    common = (weights := 1 / np.arange(1, LABELS + 1)) / weights.sum()

    def boxes(count: int) -> Any:
        size = np.exp(rng.uniform(np.log(8), np.log(300), (count, 1)) + rng.normal(0, 0.3, (count, 2))).clip(4, 400)
        return np.hstack([rng.random((count, 2)) * ((639, 479) - size), size])

    def records(**columns: Any) -> list[dict[str, Any]]:
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    counts = rng.geometric(1 / 7.3, images)
    image, count = np.arange(images).repeat(counts), images * DETECTIONS_AN_IMAGE
    label, box = rng.choice(LABELS, len(image), p=common), boxes(len(image)).round(2)
    found_in = np.arange(images).repeat(DETECTIONS_AN_IMAGE)
    source = (np.cumsum(counts) - counts)[found_in] + rng.integers(counts[found_in])
    near, error = rng.random(count) < 0.4, rng.exponential(0.2, count)
    moved = box[source] + rng.normal(0, 1, (count, 4)) * error[:, None] * np.tile(box[source, 2:], 2)
    moved[:, :2] = moved[:, :2].clip(0, (630, 470))
    moved[:, 2:] = moved[:, 2:].clip(2, (639, 479) - moved[:, :2])
    truth = {
        "info": {},
        "images": [{"id": i + 1, "file_name": f"{i + 1:012}.jpg", "width": 640, "height": 480} for i in range(images)],
        "categories": [{"id": i + 1, "name": f"label-{i + 1}"} for i in range(LABELS)],
        "annotations": records(
            id=np.arange(len(image)) + 1,
            image_id=image + 1,
            category_id=label + 1,
            bbox=box,
            area=box[:, 2] * box[:, 3],
            iscrowd=(rng.random(len(image)) < 0.01).astype(int),
        ),
    }
    detections = records(
        image_id=found_in + 1,
        category_id=np.where(near & (rng.random(count) < 0.8), label[source], rng.choice(LABELS, count, p=common)) + 1,
        bbox=np.where(near[:, None], moved, boxes(count)).round(2),
        score=(0.001 + rng.random(count) ** 3 * np.where(near, 0.99 * np.exp(-6 * error), 0.1)).round(5),
    )
    paths = folder / f"truth-{images}.json", folder / f"detections-{images}.json"
    for path, content in zip(paths, (truth, detections), strict=True):
        path.write_bytes(msgspec.json.encode(content))
    return paths


def run(*command: object) -> Run:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024, output)


def kenpin(paths: tuple[Path, Path], form: str = "json") -> Run:
    return run("-m", "kenpin.cli", "evaluate", paths[0], "--detections", paths[1], "--format", form)


def against_peer(paths: tuple[Path, Path], ours: Run, name: str) -> None:
    target, imports = PEERS[name]
    theirs = run("-c", imports + PEER_SCRIPT, *paths)
    gap = abs(float(theirs.output.split()[-1]) - msgspec.json.decode(ours.output)["coco"]["ap"])
    ratio = theirs.seconds / ours.seconds
    print(f"{name}: {theirs.seconds:.1f} s, so {ratio:.1f}x (target {target}x); AP differs by {gap:.0e}")


def rescoring(paths: tuple[Path, Path]) -> None:
    truth = formats.read(paths[0])
    stored = evaluate(truth, formats.read(paths[1], truth=truth), Settings()).result.matching.to_bytes()
    for confidence in (0.5, 0.25, 0):

        def rescore(confidence: float = confidence) -> bytes:
            return msgspec.json.encode(score(Matching.from_bytes(stored), confidence).as_json())

        taken = median(timeit.repeat(rescore, number=1, repeat=7))
        print(f"Stored {len(stored) / 1e6:.1f} MB to JSON at {confidence}: {taken * 1e3:.0f} ms (target 100 ms)")


def main() -> None:
    parts = [*PEERS, "growth", "rescoring"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    with TemporaryDirectory() as folder:

        def written(images: int) -> tuple[Path, Path]:
            # In a process of its own: a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as other:
                return other.submit(write_set, Path(folder), images).result()

        paths = written(IMAGES)
        ours = sorted(kenpin(paths) for _ in range(3))[1]
        print(f"{IMAGES:,} images of {DETECTIONS_AN_IMAGE} detections: {ours.seconds:.2f} s, {ours.megabytes:.0f} MB")
        print(f"As an HTML report: {kenpin(paths, 'html').seconds:.2f} s")
        for name in PEERS:
            if name in chosen:
                against_peer(paths, ours, name)
        if "growth" in chosen:
            large = kenpin(written(10 * IMAGES))
            print(
                f"Ten times the size: {large.seconds / ours.seconds:.1f}x the time, "
                f"{large.megabytes / ours.megabytes:.1f}x the memory (target about 10x at most)"
            )
        if "rescoring" in chosen:
            rescoring(paths)


if __name__ == "__main__":
    main()

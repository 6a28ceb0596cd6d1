"""Evaluations in the embedded server: moving a stored one's threshold, and what a running one costs live jobs."""

import argparse
import statistics
import time
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks import REFERENCE
from benchmarks.evaluation import DETECTIONS_AN_IMAGE, IMAGES, write_set
from benchmarks.load import send_photos
from tests.support.daemons import eventually
from tests.support.data_sets import lines, upload
from tests.support.server import Server

COPIES = 4  # of each photo, so that the evaluation outlasts the measurement


def start(server, **options):
    run = server.api.post("/v1/projects/default/evaluations", json=options).raise_for_status().json()
    return f"/v1/runs/{run['id']}"


def ended(server, url):
    return eventually(lambda: (run := server.api.get(url).json())["finished_at"] and run, 600)


def megabytes(server):
    family = [process := psutil.Process(server.processes["serve"].pid), *process.children(recursive=True)]
    return sum(each.memory_info().rss for each in family) / 1e6


def thresholds(server, folder):
    truth, detections = write_set(folder, IMAGES)
    idle, began = megabytes(server), time.perf_counter()
    truth_id = upload(server.api, truth.read_bytes(), truth.name)
    found_id = upload(server.api, detections.read_bytes(), detections.name, detections_on=truth_id)
    run = ended(server, start(server, dataset_id=truth_id, detections_id=found_id))
    print(f"{IMAGES:,} images of {DETECTIONS_AN_IMAGE} detections, to the report: {time.perf_counter() - began:.1f} s")
    print(f"Memory of all processes: {idle:.0f} MB before, {megabytes(server):.0f} MB after")
    for name, root in (("API", "/v1"), ("Page", "")):
        taken = []
        for step in range(41):
            began = time.perf_counter()
            server.api.get(f"{root}/evaluations/{run['id']}/scores?confidence={step / 40}").raise_for_status()
            taken.append((time.perf_counter() - began) * 1000)
        first, *rest = taken  # The very first loads the libraries.
        usual = f"median {statistics.median(rest):.0f} ms, worst {max(rest):.0f} ms"
        print(f"{name} at another threshold: {usual} (target 100 ms); the first {first:.0f} ms")


def live_jobs(server, folder):
    photos = [path.read_bytes() for path in sorted((REFERENCE / "data/coco_val").rglob("*.jpg"))]
    names = [f"{number}.jpg" for number in range(COPIES * len(photos))]
    with zipfile.ZipFile(folder / "set.zip", "w") as archive:
        person = [{"label": "person", "box": [0, 0, 99, 99]}]
        archive.writestr("labels.jsonl", lines({"image": name, "objects": person} for name in names))
        for name, photo in zip(names, photos * COPIES, strict=True):
            archive.writestr(name, photo)
    with (folder / "set.zip").open("rb") as file:
        dataset_id = upload(server.api, file)

    def measure():
        alone = send_photos([server.port], "/v1/jobs?wait=60", photos, 100, concurrency=1)
        crowded = send_photos([server.port], "/v1/jobs?wait=60", photos, 200)
        slow = statistics.quantiles(alone.seconds, n=20)[-1] * 1000
        return f"median {alone.median_ms:.0f} ms, 95th percentile {slow:.0f} ms, {crowded.per_second:.0f} photos/s"

    eventually(lambda: server.api.get(f"/v1/datasets/{dataset_id}").json()["contents"], 600)
    send_photos([server.port], "/v1/jobs?wait=60", photos, 100)
    print(f"Live jobs alone: {measure()}")
    url = start(server, dataset_id=dataset_id)
    eventually(lambda: (at := server.api.get(url).json()["progress"]) and "model" in at["stage"] and at["done"], 600)
    print(f"Beside an evaluation: {measure()}; all processes {megabytes(server):.0f} MB")
    server.api.post(f"{url}/cancel").raise_for_status()  # This fails if the evaluation ended too soon to count.
    ended(server, url)
    print(f"After it: {megabytes(server):.0f} MB")


def main():
    parts = {"thresholds": thresholds, "live": live_jobs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    with TemporaryDirectory() as folder, Server(Path(folder), REFERENCE / "models/yolo11n.onnx") as server:
        for name in chosen:
            parts[name](server, Path(folder))


if __name__ == "__main__":
    main()

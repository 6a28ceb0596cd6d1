"""The loop from labelled photos to a better model in service, on one real server and with the default recipe.

The scenes are synthetic: drawn gears and nuts on COCO photos. Training and test scenes have different backgrounds.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from PIL import Image

from benchmarks import REFERENCE
from kenpin import formats
from kenpin.training.export import safe_environment
from tests.support.data_sets import upload
from tests.support.parts import LABELS, copy_of, data_set, scenes
from tests.support.server import Server

PROJECT = "/v1/projects/default"
TRAINING_SCENES, TEST_SCENES, PEER_SCENES = 240, 100, 64

# Ultralytics by itself, with the same image size, batch and frozen backbone. It prints its second epoch's seconds.
_PEER = """
import sys, pathlib
from ultralytics import YOLO
from ultralytics.utils import USER_CONFIG_DIR
(USER_CONFIG_DIR / "Arial.ttf").touch()
model = YOLO(sys.argv[1])
here = str(pathlib.Path.cwd())
model.train(data="peer/data.yaml", epochs=2, imgsz=int(sys.argv[2]), batch=8, freeze=11, plots=False, project=here)
pathlib.Path("seconds").write_text(str(model.trainer.epoch_time))
"""


def backgrounds(folder):
    return [Image.open(path) for path in sorted((REFERENCE / folder).glob("*.jpg"))[:TEST_SCENES]]


def ended(server, path, paces=None):
    while not (run := server.api.get(path).json())["finished_at"]:
        if paces is not None and (progress := run["progress"]) and progress["stage"] == "Training":
            paces.append((time.perf_counter(), progress["done"], progress["total"]))
        time.sleep(0.5)
    assert run["status"] == "done", run["error"]
    return run


def add_data_set(server, name, labelled):
    dataset_id = upload(server.api, data_set(labelled), name=name, labelled_by="the script that drew the scenes")
    while server.api.get(f"/v1/datasets/{dataset_id}").json()["status"] == "reading":
        time.sleep(0.2)
    return dataset_id


def promote(server, model_id):
    started = server.api.post(f"{PROJECT}/promotions", json={"model_id": model_id}).raise_for_status()
    return ended(server, f"/v1/promotions/{started.json()['id']}")


@contextmanager
def load(server, photo, senders, pause):
    """Gives the seconds and the job of every photo that is sent meanwhile."""
    enough, sent = Event(), []

    def keep_sending():
        while not enough.wait(pause):
            start = time.perf_counter()
            job = server.submit(photo)
            sent.append((time.perf_counter() - start, job))

    with ThreadPoolExecutor(senders) as pool:
        sending = [pool.submit(keep_sending) for _ in range(senders)]
        try:
            yield sent
        finally:
            enough.set()
    for each in sending:
        each.result()


def median_ms(sent):
    return 1000 * statistics.median(seconds for seconds, _ in sent)


def peer_photos_per_second(folder, labelled, image_size):
    (source := folder / "peer.zip").write_bytes(data_set(labelled))
    held_back = set([*labelled][: len(labelled) // 5])
    formats.write(
        formats.read(source),
        folder / "peer",
        "yolo",
        lambda answer: labelled[answer.image][0],
        split=lambda answer: "val" if answer.image in held_back else "train",
    )
    command = [sys.executable, "-c", _PEER, REFERENCE / "models/yolo11n.pt", str(image_size)]
    subprocess.run(command, cwd=folder, env=os.environ | safe_environment(folder), capture_output=True, check=True)
    return (len(labelled) - len(held_back)) / float((folder / "seconds").read_text())


def main():
    labelled = scenes(TRAINING_SCENES, backgrounds("data/coco128/images/train2017"), seed=1)
    test = scenes(TEST_SCENES, backgrounds("data/coco_val/images"), seed=2)
    photo = test["2-0.jpg"][0]
    with TemporaryDirectory() as folder, Server(Path(folder), REFERENCE / "models/yolo11n.onnx") as server:
        (server.data_dir / "weights").mkdir()
        shutil.copy(REFERENCE / "models/yolo11n.pt", server.data_dir / "weights")
        server.api.post(f"/v1/datasets/{add_data_set(server, 'test', test)}/freeze").raise_for_status()
        dataset_id = add_data_set(server, "parts", labelled | {"leak.jpg": copy_of(*test["2-7.jpg"])})
        with load(server, photo, 1, 0.2) as idle:
            time.sleep(5)

        start, paces = time.perf_counter(), []
        with load(server, photo, 1, 2) as beside:
            started = server.api.post(f"{PROJECT}/trainings", json={"dataset_ids": [dataset_id]}).raise_for_status()
            training = ended(server, f"/v1/trainings/{started.json()['id']}", paces)
        seconds, model_id, findings = time.perf_counter() - start, training["result"]["model_id"], training["findings"]
        print(f"Recipe: {findings['recipe']}")
        print(f"Training, with its checks and export: {seconds:.0f} s (target: under 600)")
        print(f"Leaked test photos caught: {findings['leaks']} (target: leak.jpg alone)")
        print(f"One job takes {median_ms(idle):.0f} ms, and {median_ms(beside):.0f} ms during training", flush=True)

        with load(server, photo, 2, 0.1) as sent:
            promotion = promote(server, model_id)
            time.sleep(4)
        ap50 = {each == model_id: scores["ap50"] for each, scores in promotion["result"]["scores"].items()}
        new = [took for took, job in sent if job["result"] and job["result"]["model"]["id"] == model_id]
        print(f"Held-out AP50: from {ap50[False]:.3f} to {ap50[True]:.3f} (target: from 0 to at least 0.8)")
        print(f"Promoted: {bool(promotion['switch'])}, after {time.perf_counter() - start:.0f} s in all")
        print(f"Failed jobs meanwhile: {sum(not job['result'] for _, job in sent)} of {len(sent)} (target: 0)")
        print(f"The slowest of the new model's first {len(new)} jobs: {max(new):.2f} s")

        files = {"file": ("swapped.onnx", server.api.get(f"{PROJECT}/models/{model_id}/file").content)}
        sending = server.api.post(f"{PROJECT}/models", files=files, data={"labels": "\n".join(LABELS[::-1])})
        worse = promote(server, ended(server, f"/v1/runs/{sending.json()['id']}")["result"]["model_id"])
        print(f"The same model with its labels swapped is refused: {worse['switch'] is None} (target: True)")
        print(f"Rolled back to {server.api.post(f'{PROJECT}/rollback').json()['model']}", flush=True)

        (began, first, steps), (finished, last, _) = paces[0], paces[-1]
        ours = (last - first) / steps * findings["recipe"]["epochs"] * findings["training_photos"] / (finished - began)
        few = dict([*labelled.items()][:PEER_SCENES])
        theirs = peer_photos_per_second(Path(folder), few, findings["recipe"]["image_size"])
        print(f"Photos learnt a second: {ours:.1f}, Ultralytics {theirs:.1f}: {ours / theirs:.2f}x (target: 2x)")


if __name__ == "__main__":
    main()

"""Versions of the tiny model, and a test set on which they differ."""

from dataclasses import replace

from kenpin.store import registry, runs
from kenpin.store.ids import new_id
from kenpin.store.models import file_key
from kenpin.store.signals import Queue
from kenpin.vision.detector import Detector
from tests.support.data_sets import lines, objects, upload, zipped
from tests.support.models import LABELS, Thing, scene
from tests.support.runs import do_runs

LEMONS = ("red", "green", "lemon")  # what the server's model calls blue is really a lemon
CONFUSED = ("green", "red", "blue")


def fruit(count=40):
    """By name, scenes that are no near-duplicates of each other, and their true objects."""
    labelled = {}
    for n in range(count):
        x, y = 8 + n % 8 * 16, 8 + n // 8 * 16
        seen = [
            Thing(label, 0.9, (x + at, y, x + at + 24, y + 24)) for label, at in zip(LABELS, (0, 40, 104), strict=True)
        ]
        truth = [each | {"label": label} for each, label in zip(objects(*seen), LEMONS, strict=True)]
        labelled[f"{n}.png"] = scene(*seen), truth
    return labelled


def as_zip(labelled):
    records = [{"image": name, "objects": truth} for name, (_, truth) in labelled.items()]
    return zipped({"labels.jsonl": lines(records), **{name: photo for name, (photo, _) in labelled.items()}})


def add_data_set(service, labelled, frozen=False):
    dataset_id = upload(service.api, as_zip(labelled), name="dock", labelled_by="a script")
    do_runs(service)
    if frozen:
        service.api.post(f"/v1/datasets/{dataset_id}/freeze").raise_for_status()
    return dataset_id


def add_version(service, model, labels, name="candidate", project="default", training=None):
    """As an upload does, without the seconds that its trial takes."""
    model_id, build = new_id(), replace(Detector(model, labels=labels).build, name=name)
    service.backend.files.put(file_key(model_id), model.read_bytes())
    with service.db.write() as connection:
        run = runs.start(connection, project, Queue.METRICS, "model_upload", {"name": name}, author_id=None)
        runs.cancel(connection, run.id)
        registry.add(connection, model_id, run, build, registry.Origin("MIT", training=training))
    return model_id

"""Small data sets for the tiny model, and the calls that put them into a server."""

import io
import json
import zipfile

from tests.support.models import scene, things

# What the model sees in each photo. The truth lacks the last of these, and has a green thing that the model misses.
SEEN = things(("red", 0.9), ("blue", 0.6), ("red", 0.3))
MISSED = {"label": "green", "box": [200, 200, 240, 240]}


def objects(*found):
    return [{"label": thing.label, "box": list(thing.box)} for thing in found]


def records(count=4, **fields):
    truth = [*objects(*SEEN[:2]), MISSED]
    return [{"image": f"{n}.png", "width": 320, "height": 256, "objects": truth, **fields} for n in range(count)]


def lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as target:
        for name, content in files.items():
            target.writestr(name, content)
    return archive.getvalue()


def photos(count=4):
    return {f"{n}.png": scene(*SEEN, ground=60 + n % 150) for n in range(count)}


def labelled_photos(count=4):
    """At confidence 0.25, each photo has two hits, one false detection and one miss."""
    return zipped({"labels.jsonl": lines(records(count)), **photos(count)})


def upload(api, content, filename="set.zip", project="default", **fields):
    response = api.post(f"/v1/projects/{project}/datasets", files={"file": (filename, content)}, data=fields)
    assert response.status_code == 202, response.text
    return response.json()["id"]

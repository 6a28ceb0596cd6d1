import json
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import onnx
import pytest

from kenpin.shapes.detections import Detections
from kenpin.training.export import safe_environment
from kenpin.vision.detector import Detector
from kenpin.vision.families import recognise, ultralytics
from kenpin.vision.signature import Signature
from tests.support.networks import assert_alike, photo, shaped
from tests.support.reference import REPOSITORY


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    if not find_spec("ultralytics"):
        pytest.skip("needs ultralytics: make install-all")
    folder = tmp_path_factory.mktemp("yolo26")
    (folder / "photo.png").write_bytes(photo())
    script = REPOSITORY / "tests/support/ultralytics_exports.py"
    subprocess.run([sys.executable, "-P", script], cwd=folder, env=os.environ | safe_environment(folder), check=True)
    return folder


def theirs(exports, form):
    """Ultralytics' detections with one label for each box."""
    found = Detections.from_records(json.loads((exports / f"{form}.json").read_text()))
    found = found[(found.boxes[:, 2:] > found.boxes[:, :2]).all(axis=1)]
    return found[np.sort(np.unique(found.boxes, axis=0, return_index=True)[1])]


@pytest.mark.parametrize("cut", [True, False])
@pytest.mark.parametrize("form", ["with-nms", "end-to-end", "nms-inside"])
def test_each_yolo26_export_decodes_as_ultralytics_does(exports, form, cut, monkeypatch):
    if not cut:
        monkeypatch.setattr(ultralytics, "find_levels", lambda graph: [])
    ours = Detector(exports / f"{form}.onnx", engine="onnxruntime").detect(photo(), 0.1).candidates
    expected = theirs(exports, form)
    assert_alike(ours, expected, float(expected.scores.min()))


@pytest.mark.parametrize("form", ["with-nms", "end-to-end"])
def test_both_heads_take_the_fast_path(exports, form):
    model = onnx.load(exports / f"{form}.onnx")
    family = recognise(Signature.of(model))
    family.adapt(model)
    assert family.shapes


def listing(rows, **metadata):
    model = shaped({"images": [1, 3, 64, 64]}, {"output0": [1, len(rows), 6]}, names={0: "a", 1: "b"}, **metadata)
    return recognise(Signature.of(model)), np.float32([rows])


def test_an_end_to_end_list_gives_one_label_a_box_and_its_cap():
    family, output = listing([[0, 0, 9, 9, 0.75, 1], [0, 0, 9, 9, 0.625, 0], [1, 1, 9, 9, 0.5, 1]], end2end=True)
    found = family.read(output, 0.02)
    assert (found.classes.tolist(), found.scores.tolist(), found.cap_score) == ([1, 1], [0.75, 0.5], 0.5)
    assert family.read(output, 0.6).cap_score is None


def test_a_threshold_inside_the_model_is_a_cap_on_what_lies_under_it():
    family, output = listing([[0, 0, 9, 9, 0.75, 1], [0] * 6], args={"nms": True, "conf": 0.4})
    found = family.read(output, 0)
    assert found.scores.tolist() == [0.75]
    assert 0.399 < found.cap_score < 0.4

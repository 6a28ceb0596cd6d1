"""The published weights, from Hugging Face, against `transformers`."""

import io
import json
import platform
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from skimage import data

from kenpin.vision.catalogue import CATALOGUE
from kenpin.vision.detector import Detector
from kenpin.vision.engines.onnxruntime import OnnxRuntime
from kenpin.vision.families.labels import COCO_LABELS
from tests.support import detr_reference
from tests.support.command import kenpin
from tests.support.reference import reference

SOURCE = CATALOGUE["detr-resnet-50"].source


@pytest.fixture(scope="module")
def first_use(tmp_path_factory):
    """The command's answer for a cat when it has yet to fetch the model, and the model."""
    try:
        hf_hub_download(SOURCE.repository, SOURCE.name, revision=SOURCE.revision)  # keeps it between test runs
    except LocalEntryNotFoundError:
        pytest.skip(f"needs {SOURCE}: run again with a network")
    folder = tmp_path_factory.mktemp("detr")
    Image.fromarray(data.chelsea()).save(folder / "cat.png")
    settings = {"KENPIN_MODELS_DIR": folder, "PYTHONPROFILEIMPORTTIME": 1}
    result = kenpin("detect", folder / "cat.png", "--model", "detr-resnet-50", "--format", "jsonl", env=settings)
    assert result.returncode == 0, result.stderr[-2000:]
    return result, folder / "detr-resnet-50.onnx"


@pytest.fixture(scope="module")
def detector(first_use):
    return Detector(first_use[1], threads=2)


@pytest.fixture(scope="module")
def original(first_use):
    if not find_spec("transformers"):
        pytest.skip("needs transformers: make install-all")
    out = first_use[1].with_name("original.npz")
    subprocess.run([sys.executable, "-P", detr_reference.__file__, SOURCE.repository, SOURCE.revision, out], check=True)
    with np.load(out) as saved:
        return dict(saved)


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=0)
    return file.getvalue()


def test_the_first_use_finds_the_cat_without_pytorch(first_use):
    result, model = first_use
    record = json.loads(result.stdout)
    assert (record["counts"], record["threshold"]) == ({"cat": 1}, 0.8)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "safetensors" in imported
    assert not {"torch", "transformers"} & imported
    assert not list(model.parent.rglob("*.safetensors"))


def test_logits_and_boxes_equal_those_of_transformers_at_any_size(first_use, original):
    graph = onnx.load(first_use[1])
    assert json.loads(graph.metadata_props[0].value) == list(COCO_LABELS)
    run = OnnxRuntime(graph, 2)
    for height, _ in detr_reference.SIZES:
        ours = run({"pixel_values": original[f"{height} pixel_values"]})
        np.testing.assert_allclose(ours["logits"], original[f"{height} logits"], atol=5e-3)
        np.testing.assert_allclose(ours["pred_boxes"], original[f"{height} pred_boxes"], atol=5e-4)


@pytest.mark.parametrize("name", detr_reference.PHOTOS)
def test_detections_equal_those_of_transformers(detector, original, name):
    photo = detr_reference.PHOTOS[name][0]()
    height, width = photo.shape[:2]
    ours = detector.detect(png(photo), floor=0.1).candidates
    assert len(ours) >= 3
    assert ours.labels.tolist() == original[f"{name} labels"].tolist()
    np.testing.assert_allclose(ours.scores, original[f"{name} scores"], atol=1e-3)
    np.testing.assert_allclose(ours.boxes, original[f"{name} boxes"].clip(0, [width, height] * 2), atol=0.2)


def test_more_objects_than_it_can_count_show_as_a_cap(detector):
    cat = np.asarray(Image.fromarray(data.chelsea()).crop((60, 0, 360, 300)).resize((100, 100)))
    assert detector.detect(png(np.tile(cat, (8, 8, 1))), floor=0.8).capped(0.8)


@pytest.mark.parametrize("size", [(1, 1), (2, 4000)])
def test_a_photo_of_any_shape_goes_through(detector, size):
    assert len(detector.detect(png(np.zeros((*size, 3), np.uint8)), floor=0.8).candidates) == 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="OpenVINO is installed on x86 only")
def test_both_engines_give_the_same_detections(first_use, detector):
    other = Detector(first_use[1], engine="openvino", threads=2)
    assert (detector.build.engine, other.build.engine) == ("onnxruntime", "openvino")
    ours, theirs = (each.detect(png(data.coffee()), floor=0.1).candidates for each in (detector, other))
    assert ours.labels.tolist() == theirs.labels.tolist()
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-3)
    np.testing.assert_allclose(ours.boxes, theirs.boxes, atol=0.2)


def test_most_of_what_it_finds_by_default_in_real_photos_is_there(detector):
    truth = COCO(reference("data/coco_val/instances.json"))
    categories = {category["name"]: number for number, category in truth.cats.items()}
    results = []
    for number in sorted(truth.imgs)[:8]:
        photo = reference(f"data/coco_val/images/{truth.imgs[number]['file_name']}").read_bytes()
        for found in detector.detect(photo, detector.build.confidence).candidates.records():
            x1, y1, x2, y2 = found["box"]
            ids = {"image_id": number, "category_id": categories[found["label"]]}
            results.append(ids | {"bbox": [x1, y1, x2 - x1, y2 - y1], "score": found["confidence"]})
    judge = COCOeval(truth, truth.loadRes(results), "bbox")
    judge.params.imgIds, judge.params.iouThrs = sorted(truth.imgs)[:8], [0.5]
    judge.params.areaRng = judge.params.areaRng[:1]
    judge.evaluate()
    hits = np.concatenate([each["dtMatches"][~each["dtIgnore"].astype(bool)] > 0 for each in judge.evalImgs if each])
    assert len(hits) >= 20
    assert hits.mean() >= 0.65

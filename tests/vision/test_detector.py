import hashlib
import io
import json
import subprocess
import sys
import textwrap

import numpy as np
import onnx
import pytest
from PIL import Image

from kenpin.vision.detector import Detector
from kenpin.vision.families import suppression
from kenpin.vision.images import decode
from kenpin.vision.signature import ModelError
from tests.support.coco import mean_ap
from tests.support.command import environment
from tests.support.models import Thing, expected, scene, things, tiny_model
from tests.support.networks import assert_alike, photo, saved, shaped, small_yolo
from tests.support.reference import oracle, reference

IMAGE = {"images": [1, 3, 640, 640]}
TWO = {0: "a", 1: "b"}


@pytest.fixture
def tiny(tmp_path):
    return tiny_model(tmp_path / "tiny.onnx")


@pytest.fixture(scope="module")
def yolo():
    return Detector(reference("models/yolo11n.onnx"))


def test_objects_come_by_falling_score_down_to_the_floor(tiny):
    placed = things(("blue", 0.3), ("red", 0.9), ("green", 0.01), ("red", 0.03))
    found = Detector(tiny).detect(scene(*placed))
    assert (found.width, found.height) == (320, 256)
    assert found.candidates.records() == expected(*placed, above=0.02)
    assert not found.capped(0)


@pytest.mark.parametrize(("size", "scale"), [((320, 240), 1), ((240, 320), 3), ((320, 64), 2), ((320, 320), 1)])
def test_boxes_are_in_pixels_of_the_whole_photo(tiny, size, scale):
    thing = Thing("red", 0.8, (16, 8, 240, 64))
    assert Detector(tiny).detect(scene(thing, size=size, scale=scale)).candidates.records() == expected(
        thing, scale=scale
    )


@pytest.mark.parametrize("size", [(1, 1), (4000, 1), (1, 4000)])
def test_extreme_shapes_are_handled(tiny, size):
    found = Detector(tiny).detect(photo(size=size))
    assert (found.candidates.boxes <= size * 2).all()
    assert (found.candidates.boxes >= 0).all()


def test_the_build_names_the_file_and_takes_the_users_labels(tiny):
    detector = Detector(tiny, labels=["赤", "緑", "青"])
    build = detector.build
    assert (build.name, build.sha256) == ("tiny", hashlib.sha256(tiny.read_bytes()).hexdigest())
    assert (build.family, build.precision, build.confidence, build.review_below) == ("ultralytics", "fp32", 0.25, 0.5)
    assert detector.detect(scene(*things(("blue", 0.5)))).candidates.counts() == {"青": 1}
    with pytest.raises(ModelError, match="3 classes, but 2 labels"):
        Detector(tiny, labels=["a", "b"])


def test_a_cap_shows_only_where_it_may_hide_a_detection(tiny, monkeypatch):
    monkeypatch.setattr(suppression, "MAX_DETECTIONS", 2)
    found = Detector(tiny).detect(scene(*things(("red", 0.9), ("red", 0.8), ("red", 0.4))))
    assert len(found.candidates) == 2
    assert found.capped(0.3)
    assert not found.capped(0.5)


def test_weights_in_a_second_file_are_read_and_hashed(tmp_path):
    onnx.save(small_yolo(), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    first = Detector(tmp_path / "m.onnx", engine="onnxruntime").build.sha256
    (tmp_path / "m.data").write_bytes(b"\0" * 4 + (tmp_path / "m.data").read_bytes()[4:])
    assert Detector(tmp_path / "m.onnx", engine="onnxruntime").build.sha256 != first
    (tmp_path / "m.data").unlink()
    with pytest.raises(ModelError, match="weights in another file"):
        Detector(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("model", "found"),
    [
        (shaped(IMAGE, {"a": [1, 38, 8400], "b": [1, 32, 160, 160]}, task="segment", names=TWO), "segmentation"),
        (shaped(IMAGE, {"a": [1, 56, 8400]}, task="pose", names={0: "person"}), "pose"),
        (shaped(IMAGE, {"a": [1, 7, 8400]}, task="obb", names=TWO), "OBB"),
        (shaped(IMAGE, {"a": [1, 2]}, task="classify", names=TWO), "classification"),
        (shaped(IMAGE, {"a": [1, 300, 6]}, task="detect", head="RTDETRDecoder", names=TWO), "RT-DETR"),
        (shaped(IMAGE, {"a": [1, 25200, 7]}, stride=32, names=TWO), r"YOLOv5 .* a \[1, 25200, 7\]"),
        (shaped(IMAGE, {"a": ["n", "cells", 7]}, stride=32, names=["a", "b"]), "YOLOv5"),
        (shaped(IMAGE, {"a": [1, 25200, 85]}), r"returns a \[1, 25200, 85\]"),
        (shaped(IMAGE, {"a": [1, 1000]}), r"takes images \[1, 3, 640, 640\] and returns a \[1, 1000\]"),
        (shaped({"x": [1, 1, 640, 640]}, {"a": [1, 6, 8400]}, task="detect", names=TWO), "one colour image"),
        (shaped({"x": [8, 3, 640, 640]}, {"a": [8, 6, 8400]}, task="detect", names=TWO), "one colour image"),
        (shaped(IMAGE, {"a": [1, 9, 8400]}, task="detect", names=TWO), r"a \[1, 9, 8400\]"),
        (shaped(IMAGE, {"a": [1, 6, 8400]}, task="detect", names="{0: oops"), "metadata 'names'"),
        (shaped(IMAGE, {"a": [1, 6, 8400]}, task="detect", names=7), "metadata 'names'"),
        (shaped(IMAGE, {"a": [1, 6, 8400]}), "2 classes and does not name them"),
        (shaped(IMAGE, {"a": [1, 8400, 8]}), "3 classes and does not name them"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsupported_model_is_refused_with_what_was_found(model, found, tmp_path):
    with pytest.raises(ModelError, match=found):
        Detector(saved(model, tmp_path / "model.onnx"))


@pytest.mark.parametrize(
    ("content", "found"),
    [
        (b"", "empty"),
        (b"PK\3\4 weights", "PyTorch"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"hello", "starts with b'hello'"),
        (small_yolo().SerializeToString()[:5000], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_onnx_is_refused_with_what_it_is(content, found, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ModelError, match=found):
        Detector(tmp_path / "model.onnx")


def test_a_graph_that_no_engine_runs_is_refused(tiny):
    model = onnx.load(tiny)
    model.graph.node[0].op_type = "Unheard"
    with pytest.raises(ModelError, match=r"cannot be run.*Unheard"):
        Detector(saved(model, tiny))


def test_no_engine_reports_home(tmp_path):
    oracle("openvino")
    script = """
        import json, os, pathlib, sys
        seen = {"network": []}
        def watch(event, arguments):
            if event.startswith(("socket.", "urllib.", "subprocess.", "os.fork")) and event != "socket.gethostname":
                seen["network"].append(event)
                raise RuntimeError(event)
            if event == "import" and arguments[0] in ("onnxruntime", "openvino", "torch", "ultralytics", "nncf"):
                seen[arguments[0]] = [os.environ.get(name) for name in sys.argv[2:]]
        from kenpin.vision.detector import Detector
        sys.addaudithook(watch)
        Detector(pathlib.Path(sys.argv[1]), engine="openvino").detect(sys.stdin.buffer.read())
        print(json.dumps(seen))
    """
    switches = ["ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT"]
    variables = environment(HOME=tmp_path, CI="", **dict.fromkeys(switches, "0"))
    command = [sys.executable, "-c", textwrap.dedent(script), saved(small_yolo(), tmp_path / "m.onnx"), *switches]
    seen = json.loads(subprocess.run(command, input=photo(), env=variables, stdout=subprocess.PIPE, check=True).stdout)
    assert seen == {"network": [], "onnxruntime": ["1", "0"], "openvino": ["1", "1"]}
    assert not (tmp_path / "intel").exists()


def test_yolo11n_reaches_its_map(yolo):
    assert mean_ap(yolo) == pytest.approx(41.2, abs=0.5)


def test_yolox_reaches_its_map():
    detector = Detector(reference("models/yolox_nano.onnx"))
    assert detector.build.family == "yolox"
    assert mean_ap(detector) >= 25


def test_the_eight_orientations_give_the_same_boxes(yolo):
    upright = Image.fromarray(decode(reference("data/fruits/fruits.jpg").read_bytes()).pixels)
    undo = [
        None,
        "FLIP_LEFT_RIGHT",
        "ROTATE_180",
        "FLIP_TOP_BOTTOM",
        "TRANSPOSE",
        "ROTATE_90",
        "TRANSVERSE",
        "ROTATE_270",
    ]
    results = []
    for orientation, turn in enumerate(undo, 1):
        exif, file = Image.Exif(), io.BytesIO()
        exif[0x0112] = orientation
        (upright.transpose(Image.Transpose[turn]) if turn else upright).save(file, "PNG", exif=exif, compress_level=1)
        results.append(yolo.detect(file.getvalue(), 0.25).candidates.records())
    assert len(results[0]) >= 4
    assert results == [results[0]] * 8


def test_results_depend_on_neither_floor_nor_history_nor_threads(yolo):
    photos = [path.read_bytes() for path in sorted(reference("data/coco_val/images").iterdir())[:6]]
    first = [yolo.detect(content, 0.001).candidates for content in photos]
    other = Detector(reference("models/yolo11n.onnx"), threads=2)
    for content, found in reversed(list(zip(photos, first, strict=True))):
        for floor in (0.02, 0.25, float(np.median(found.scores[:5]))):
            assert other.detect(content, floor).candidates.records() == found.above(floor).records()


@pytest.mark.parametrize("name", ["yolo11n", "yolox_nano"])
def test_onnx_runtime_finds_what_the_default_engine_finds(name):
    path, content = reference(f"models/{name}.onnx"), photo("astronaut", (640, 640))
    default, portable = Detector(path), Detector(path, engine="onnxruntime")
    close = {"score": 0.05, "pixels": 8} if default.build.precision == "bf16" else {"score": 2e-3, "pixels": 0.5}
    assert portable.build.engine == "onnxruntime"
    assert_alike(default.detect(content).candidates, portable.detect(content).candidates, 0.25, least=1, **close)

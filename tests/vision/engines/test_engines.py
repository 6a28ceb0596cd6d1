import subprocess
import sys
import threading

import pytest

from kenpin.vision import cache, engines
from kenpin.vision.detector import Detector
from kenpin.vision.engines import base, openvino
from kenpin.vision.signature import ModelError
from tests.support.models import expected, scene, things, tiny_model
from tests.support.networks import assert_alike, photo, saved, small_yolo
from tests.support.reference import oracle


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("KENPIN_CACHE_DIR", str(tmp_path / "cache"))
    return saved(small_yolo(), tmp_path / "model.onnx")


def records(detector):
    return detector.detect(photo()).candidates.records()


def test_the_engine_follows_from_the_cpu_and_what_is_installed(model, monkeypatch):
    oracle("openvino")
    monkeypatch.setattr(base, "CPU_FEATURES", {"AVX2"})
    assert Detector(model).build.engine == "openvino"
    monkeypatch.setattr(base, "CPU_FEATURES", {"NEON"})
    assert Detector(model).build.engine == "onnxruntime"


def test_without_openvino_onnx_runtime_is_used(model, monkeypatch):
    monkeypatch.setattr(engines, "find_spec", lambda name: None)
    assert Detector(model).build.engine == "onnxruntime"
    with pytest.raises(ModelError, match="OpenVINO is not installed"):
        Detector(model, engine="openvino")


@pytest.mark.parametrize(("capability", "precision"), [("BF16", "bf16"), ("FP32", "fp32")])
def test_bf16_is_chosen_where_the_cpu_has_it_and_boxes_stay_float(model, tmp_path, monkeypatch, capability, precision):
    monkeypatch.setattr(oracle("openvino").Core, "get_property", lambda *_: [capability])
    assert Detector(model, engine="openvino").build.precision == precision
    assert Detector(tiny_model(tmp_path / "tiny.onnx"), engine="openvino").build.precision == "fp32"


@pytest.mark.parametrize("features", [{"AVX2"}, {"AVX2", "AVX512F"}])
def test_the_engines_agree(model, monkeypatch, features):
    monkeypatch.setattr(oracle("openvino").Core, "get_property", lambda *_: ["FP32"])
    monkeypatch.setattr(base, "CPU_FEATURES", features)
    ours, theirs = (Detector(model, engine=name).detect(photo()).candidates for name in ("openvino", "onnxruntime"))
    assert_alike(ours, theirs, 0.1)


def test_a_large_model_is_compiled_for_any_shape(tmp_path, monkeypatch):
    oracle("openvino")
    monkeypatch.setattr(openvino, "MAX_BYTES_FOR_ALL_SHAPES", 0)
    detector, placed = Detector(tiny_model(tmp_path / "tiny.onnx"), engine="openvino"), things(("red", 0.5))
    for size in [(320, 64), (320, 320), (240, 320)]:
        assert detector.detect(scene(*placed, size=size)).candidates.records() == expected(*placed)


def test_after_warming_up_no_photo_waits_for_a_compile(model, monkeypatch):
    oracle("openvino")
    detector, before = Detector(model, engine="openvino"), set(threading.enumerate())
    detector.warm_up()
    for thread in set(threading.enumerate()) - before:
        thread.join()
    monkeypatch.delattr(openvino.OpenVino, "_load")
    assert records(detector)


def test_a_process_can_detect_and_end_while_shapes_are_compiled(model):
    oracle("openvino")
    script = (
        "import pathlib, sys; from kenpin.vision.detector import Detector;"
        "detector = Detector(pathlib.Path(sys.argv[1]), engine='openvino'); detector.warm_up();"
        "print(detector.detect(sys.stdin.buffer.read()).candidates.records())"
    )
    done = subprocess.run([sys.executable, "-c", script, model], input=photo(), capture_output=True, check=True)
    assert (done.stdout.decode(), done.stderr) == (f"{records(Detector(model, engine='openvino'))}\n", b"")


def test_shapes_that_share_their_output_memory_do_not_disturb_each_other(model):
    oracle("openvino")
    photos = [photo(size=size) for size in [(256, 128), (256, 192), (192, 256), (256, 256)]]
    detector = Detector(model, engine="openvino")
    first, again = ([detector.detect(each).candidates for each in order] for order in (photos, photos[::-1]))
    assert [each.records() for each in first] == [each.records() for each in again[::-1]]
    assert all(map(len, first))


def test_a_compiled_model_is_kept_and_gives_the_same_detections(model, monkeypatch):
    oracle("openvino")
    first = records(Detector(model, engine="openvino"))
    monkeypatch.delattr(openvino.OpenVino, "_compile")
    assert records(Detector(model, engine="openvino")) == first


def test_a_damaged_or_unwritable_cache_only_costs_time(model, tmp_path, monkeypatch):
    assert cache.kept("kind", "key", lambda: b"made") == b"made"
    (path,) = (tmp_path / "cache/kind").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert cache.kept("kind", "key", lambda: b"again") == b"again"
    monkeypatch.setenv("KENPIN_CACHE_DIR", str(model))
    assert cache.kept("kind", "key", lambda: b"anew") == b"anew"


def test_the_cache_keeps_to_its_size(model, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES_OF_A_KIND", 250)
    for key in "abcde":
        cache.kept("kind", key, lambda: bytes(100))
    assert len(list((tmp_path / "cache/kind").iterdir())) == 2

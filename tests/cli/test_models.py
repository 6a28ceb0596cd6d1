import json
import re
import shutil
from importlib.util import find_spec

import pytest
from typer.testing import CliRunner

from kenpin.cli import models
from kenpin.errors import KenpinError
from kenpin.training import export
from kenpin.vision import optimisation
from kenpin.vision.detector import Detector
from tests.support.command import kenpin
from tests.support.networks import photo, saved, small_yolo
from tests.support.reference import reference


def run(*arguments):
    return CliRunner().invoke(models.app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A model, and photos whose synthetic labels are that model's own detections."""
    folder = tmp_path_factory.mktemp("prepared")
    detector = Detector(saved(small_yolo(), folder / "model.onnx"))
    (folder / "photos").mkdir()
    (folder / "photos/broken.png").write_bytes(b"")
    truth = []
    for number in range(16):
        (folder / f"photos/{number}.png").write_bytes(content := photo(size=(256 - number, 192)))
        found = detector.detect(content, 0.25).candidates.records()
        truth.append({"image": f"{number}.png", "objects": [{"label": o["label"], "box": o["box"]} for o in found]})
    (folder / "truth.json").write_text(json.dumps(truth))
    return folder


@pytest.fixture
def folder(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)


OPTIMIZE = ("optimize", "model.onnx", "--images", "photos", "--out", "fast/int8.onnx", "--truth", "truth.json")


def test_optimize_reports_before_and_after_and_writes_a_model(folder, monkeypatch):
    monkeypatch.setattr(optimisation, "LEAST_SPEED_UP", 0)
    result = run(*OPTIMIZE, "--max-change", 30, "--max-loss", 50)
    assert "Calibrated on 8 photos and compared on 8 others." in result.stdout
    for row in (
        r"Size +\S+ MB +\S+ MB",
        r"one core +\S+ ms +\S+ ms",
        r"Recall +100.0%",
        r"mAP +\d+\.\d +\d",
        "both builds",
    ):
        assert re.search(row, result.stdout), row
    assert "broken.png: The file is empty." in result.stderr
    assert Detector(folder / "fast/int8.onnx").build.precision == "int8"


def test_a_build_outside_the_tolerance_is_not_written(folder):
    with pytest.raises(KenpinError, match=r"(?s)refused.*points of mAP; the tolerance is 0"):
        run(*OPTIMIZE, "--max-loss", 0)
    assert not (folder / "fast").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("optimize", "model.onnx", "--images", "photos", "--out", "model.onnx"), "already exists"),
        (("optimize", "model.onnx", "--images", "absent", "--out", "new.onnx"), "No photos were found in absent"),
        (("export", "model.onnx"), "not a .pt file"),
        (("pull", "yolo99"), "no model 'yolo99'"),
    ],
)
def test_a_mistake_is_named(folder, arguments, cause):
    with pytest.raises(KenpinError, match=cause):
        run(*arguments)


def test_a_tolerance_that_is_not_a_number_is_refused(folder):
    assert "--max-loss" in run(*OPTIMIZE, "--max-loss", "nan").stderr


def test_list_shows_the_catalogue_and_what_is_here(tmp_path):
    (tmp_path / "yolox_nano.onnx").touch()
    listed = kenpin("models", "list", env={"KENPIN_MODELS_DIR": tmp_path}).stdout
    assert re.search(r"yolox-nano +Apache-2.0 +downloaded", listed)
    assert re.search(r"yolo11n +AGPL-3.0 +- ", listed)


def test_export_without_the_extra_says_how_to_get_it(folder, monkeypatch):
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    (folder / "mine.pt").write_bytes(b"weights")
    with pytest.raises(KenpinError, match=r"pip install .*\[train\]"):
        run("export", "mine.pt")


needs_ultralytics = pytest.mark.skipif(not find_spec("ultralytics"), reason="needs ultralytics: make install-all")


@needs_ultralytics
def test_export_compares_with_the_weights_and_is_made_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KENPIN_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/cup.png").write_bytes(photo(size=(640, 480)))
    result = run("export", weights := reference("models/yolo11n.pt"), "--images", "photos")
    assert "Detections that both builds have: 100.0%" in result.stdout
    monkeypatch.delattr(export, "run_ultralytics")
    assert export.export_onnx(weights).read_bytes() == (tmp_path / "yolo11n.onnx").read_bytes()


@needs_ultralytics
def test_code_in_a_weights_file_is_not_run(tmp_path):
    (tmp_path / "bad.pt").write_bytes(b"cos\nmkdir\n(V%s\ntR." % bytes(tmp_path / "ran"))
    with pytest.raises(KenpinError, match=r"Ultralytics cannot use .*bad\.pt"):
        export.export_onnx(tmp_path / "bad.pt", tmp_path / "bad.onnx")
    assert not (tmp_path / "ran").exists()

import json
import signal
import subprocess

import pytest
from typer.testing import CliRunner

from kenpin.cli import train
from kenpin.training import fitting
from kenpin.training.workspace import Workspace
from tests.support.command import KENPIN, environment, kenpin
from tests.support.daemons import eventually
from tests.support.parts import base_weights, copy_of, data_set, sample_backgrounds, scenes


def refusal(*arguments):
    return str(CliRunner().invoke(train.app, list(map(str, arguments))).exception)


@pytest.fixture
def with_extra(monkeypatch):
    monkeypatch.setattr(fitting, "find_spec", lambda _: True)


@pytest.mark.timeout(600)
def test_a_killed_training_goes_on_and_ends_with_a_checked_model(tmp_path):
    test = scenes(3, sample_backgrounds(), seed=2, size=(256, 192))
    labelled = scenes(30, sample_backgrounds(), seed=1, size=(256, 192))
    labelled["leak.jpg"] = copy_of(*test["2-1.jpg"])
    for name, content in {"train.zip": labelled, "test.zip": test}.items():
        (tmp_path / name).write_bytes(data_set(content))
    base, place = base_weights(), Workspace(tmp_path / "out/.unfinished/work")
    command = [
        "train",
        "train.zip",
        "--model",
        str(base),
        *["--test", "test.zip", "--out", "out", "--image-size", "128"],
    ]
    command += ["--epochs", "5"]

    with subprocess.Popen([KENPIN, *command], cwd=tmp_path, env=environment(), stderr=subprocess.PIPE) as first:
        eventually(lambda: place.last.exists() or first.poll() is not None, 200)
        first.kill()
        said = first.stderr.read().decode()
    assert first.returncode == -signal.SIGKILL, said
    assert "leak.jpg (as 2-1.jpg)" in said
    assert "Too few examples of gear" in said
    assert "no longer know 80 labels: person" in said
    first_epoch = json.loads(place.history.read_bytes())[0]

    done = kenpin(*command, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Going on" in done.stderr
    assert "Training: 0/" not in done.stderr
    out = tmp_path / "out"
    assert sorted(each.name for each in out.iterdir()) == ["model.onnx", "model.pt", "report.html", "report.json"]
    report = json.loads((out / "report.json").read_bytes())
    assert (len(report["history"]), report["history"][0]) == (5, first_epoch)
    assert report["history"][-1]["training_loss"] < first_epoch["training_loss"]
    assert report["findings"]["training_photos"] + report["findings"]["validation_photos"] == 30
    assert report["validation"]["ap50"] > 0.1
    assert report["export_check"]["shared"]["value"] > 0.9
    assert (out / "report.html").read_text().count("<svg") == 2


@pytest.mark.parametrize("model", ["yolox-nano", "detr-resnet-50", "yolo11n", "mine.onnx"])
def test_other_families_are_refused(with_extra, tmp_path, model):
    assert "must be an Ultralytics .pt file" in refusal("set.zip", "--out", tmp_path, "--model", model)


def test_without_the_extra_the_command_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setattr(fitting, "find_spec", lambda _: None)
    assert "pip install '.[train]'" in refusal("set.zip", "--out", tmp_path)


def test_neither_a_model_nor_another_trainings_epochs_are_overwritten(with_extra, tmp_path):
    (tmp_path / "model.pt").touch()
    assert "model.pt already exists" in refusal("set.zip", "--out", tmp_path)
    place = Workspace(tmp_path / ".unfinished/work")
    with train._claim(tmp_path / "busy", "", place):
        assert "Another training is using" in refusal("set.zip", "--out", tmp_path / "busy")
    place.folder.mkdir(parents=True)
    place.findings.touch()
    assert "unfinished training with other data or options" in refusal("set.zip", "--out", tmp_path)

import numpy as np
import pytest

from kenpin.vision.detector import Detector
from kenpin.vision.families import recognise
from kenpin.vision.signature import Signature
from tests.support.networks import assert_alike, photo, saved, small_yolo


def detect(model, path, floor=0.02):
    return Detector(saved(model, path), engine="onnxruntime").detect(photo(), floor).candidates


def is_cut(model):
    return len(recognise(Signature.of(model)).adapt(model).graph.output) > 1


def test_the_cut_graph_finds_what_the_whole_graph_finds(tmp_path):
    assert is_cut(small_yolo())
    assert not is_cut(small_yolo(named=False))
    cut, whole = (detect(small_yolo(named=named), tmp_path / "m.onnx", 0) for named in (True, False))
    assert_alike(cut, whole, 0, score=1e-5, pixels=0.01, least=500)


def test_a_head_that_decodes_in_its_own_way_runs_as_exported(tmp_path):
    assert not is_cut(small_yolo(stretch=0.9))
    ours, whole = (detect(small_yolo(named=named, stretch=0.9), tmp_path / "m.onnx") for named in (True, False))
    assert ours.records() == whole.records()


@pytest.mark.parametrize("rank", [0, 1, 7, 60])
def test_a_floor_changes_nothing_above_it(tmp_path, rank):
    everything = detect(small_yolo(), tmp_path / "m.onnx", 0)
    floor = float(everything.scores[rank])
    assert detect(small_yolo(), tmp_path / "m.onnx", floor).records() == everything.above(floor).records()


def test_a_floor_that_nothing_passes_gives_no_detections(tmp_path):
    assert np.shape(detect(small_yolo(), tmp_path / "m.onnx", 1).boxes) == (0, 4)

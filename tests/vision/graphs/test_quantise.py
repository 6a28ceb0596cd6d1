import onnx
import pytest

from kenpin.vision.comparison import difference, try_builds
from kenpin.vision.detector import Detector
from kenpin.vision.optimisation import int8_build
from kenpin.vision.signature import ModelError
from tests.support.coco import mean_ap
from tests.support.networks import photo, saved, small_yolo
from tests.support.reference import oracle, reference


@pytest.fixture
def photos(tmp_path):
    paths = [tmp_path / f"{name}.png" for name in ("coffee", "astronaut", "chelsea", "rocket")]
    for path in paths:
        path.write_bytes(photo(path.stem))
    return paths


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("engine", ["onnxruntime", "openvino"])
def test_an_int8_build_is_standard_onnx_and_finds_the_same_on_each_engine(tmp_path, photos, named, engine, monkeypatch):
    if engine == "openvino":
        oracle(engine)
    monkeypatch.setitem(Detector.__init__.__kwdefaults__, "engine", engine)
    source, built = saved(small_yolo(named=named), tmp_path / "float.onnx"), tmp_path / "int8.onnx"
    built.write_bytes(int8_build(source, photos))
    onnx.checker.check_model(built, full_check=True)
    before, after = try_builds([source, built], photos)
    change = difference(before, after, 0.15)
    assert after.runs_as == f"{engine} int8"
    assert change.detections > 100
    assert change.shared.value > 0.85
    assert change.score_change < 0.05
    with pytest.raises(ModelError, match="quantised already"):
        int8_build(built, photos)


def test_int8_yolo11n_keeps_its_map(tmp_path):
    calibration = sorted(reference("data/coco128/images/train2017").iterdir())[:64]
    (tmp_path / "int8.onnx").write_bytes(int8_build(reference("models/yolo11n.onnx"), calibration))
    assert mean_ap(Detector(tmp_path / "int8.onnx")) == pytest.approx(41.3, abs=0.5)

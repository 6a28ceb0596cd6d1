"""The same weights in every form that the benchmarks run, made once and kept in the user's cache."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import REFERENCE
from kenpin.training.export import safe_environment
from kenpin.vision.cache import cache_dir

KENPIN = Path(sys.executable).with_name("kenpin")
WEIGHTS = REFERENCE / "models/yolo11n.pt"
KENPIN_FLOAT = REFERENCE / "models/yolo11n.onnx"
CALIBRATION = REFERENCE / "data/coco128"

# Dynamic axes let Ultralytics pad a photo to a rectangle. That saves more than a fixed square shape does.
EXPORTS = {
    "onnx": ("yolo11n.onnx", {"format": "onnx", "dynamic": True, "simplify": False}),
    "openvino": ("yolo11n_openvino_model", {"format": "openvino", "dynamic": True}),
    "openvino-int8": ("yolo11n_int8_openvino_model", {"format": "openvino", "dynamic": True, "quantize": 8}),
}
PEER_BUILDS = ("pt", *EXPORTS)

_EXPORT = "import json, sys, ultralytics; ultralytics.YOLO('yolo11n.pt').export(**json.loads(sys.argv[1]))"


def peer_environment() -> dict[str, str]:
    """The environment for a process that imports ultralytics: offline, with settings of its own."""
    return os.environ | safe_environment(_folder())


def peer_model(build: str) -> Path:
    """The path to give to `ultralytics.YOLO(path, task="detect")`, for one of PEER_BUILDS."""
    if build == "pt":
        return WEIGHTS
    name, settings = EXPORTS[build]
    if not (path := _folder() / name).exists():
        print(f"Exporting Ultralytics' {build} build. This happens once.", file=sys.stderr)
        with TemporaryDirectory(dir=_folder()) as scratch:
            shutil.copyfile(WEIGHTS, Path(scratch, "yolo11n.pt"))
            if "quantize" in settings:
                settings = settings | {"data": str(_calibration_set(Path(scratch)))}
            command = [sys.executable, "-c", _EXPORT, json.dumps(settings)]
            subprocess.run(command, cwd=scratch, env=peer_environment(), stdout=sys.stderr, check=True)
            Path(scratch, name).rename(path)
    return path


def kenpin_int8() -> Path:
    """The output of `kenpin models optimize` on the photos that the peer is calibrated on."""
    sources = sorted(Path(__file__).parents[1].glob("shared/kenpin/vision/graphs/*.py"))
    path = _folder() / hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12] / "yolo11n-int8.onnx"
    if not path.exists():
        command = [KENPIN, "models", "optimize", KENPIN_FLOAT, "--images", CALIBRATION / "images", "--out", path]
        subprocess.run(command, stdout=sys.stderr, check=True)
    return path


def _folder() -> Path:
    folder = cache_dir() / "benchmarks" / f"ultralytics-{version('ultralytics-opencv-headless')}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _calibration_set(scratch: Path) -> Path:
    """A copy, because Ultralytics writes beside the labels."""
    for part in ("images", "labels"):
        shutil.copytree(CALIBRATION / part, scratch / part, copy_function=shutil.copyfile)
    for folder in scratch.glob("**/"):
        folder.chmod(0o755)
    description = {"path": str(scratch), "train": "images/train2017", "val": "images/train2017", "nc": 80}
    (scratch / "data.yaml").write_text(json.dumps(description))
    return scratch / "data.yaml"

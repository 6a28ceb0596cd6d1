"""Ultralytics weights to ONNX.

A `.pt` file can hold code, and importing ultralytics reaches for the network and patches Pillow. Both therefore happen
in a process of their own, offline and with only tensors allowed to load.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from kenpin.errors import KenpinError, NotFoundError
from kenpin.vision.cache import cache_dir, write_whole


def export_onnx(weights: Path, out: Path | None = None) -> Path:
    """An ONNX file with dynamic axes. Without `out` it is kept in the cache, and made once for the same weights."""
    if not weights.is_file():
        raise NotFoundError(f"The file {weights} does not exist.")
    if out is None:
        out = cache_dir() / "exports" / hashlib.sha256(weights.read_bytes()).hexdigest() / f"{weights.stem}.onnx"
        if out.is_file():
            return out
    sys.stderr.write(f"Exporting {weights.name} to ONNX.\n")
    with run_ultralytics("export", weights) as folder:
        write_whole(out, (folder / "weights.onnx").read_bytes())
    return out


@contextmanager
def run_ultralytics(task: str, weights: Path, stdin: str = "") -> Iterator[Path]:
    """Do a task of `ultralytics_tasks` on a copy of the weights, and yield the folder that holds what it wrote."""
    if find_spec("ultralytics") is None:
        raise KenpinError(
            f"{weights.name} holds PyTorch weights. Reading them needs the train extra: "
            "run pip install '.[train]' in Kenpin's folder. Or export them to ONNX elsewhere, and give that file."
        )
    with TemporaryDirectory(prefix="kenpin-") as folder:
        shutil.copyfile(weights, Path(folder, "weights.pt"))
        done = subprocess.run(
            [sys.executable, "-P", "-m", "kenpin.training.ultralytics_tasks", task],
            input=stdin,
            cwd=folder,
            env=os.environ | safe_environment(Path(folder)),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2] or f"it ended with status {done.returncode}"
            raise KenpinError(f"Ultralytics cannot use {weights}: {cause}")
        yield Path(folder)


def safe_environment(settings_dir: Path) -> dict[str, str]:
    return {
        "YOLO_OFFLINE": "1",
        "YOLO_AUTOINSTALL": "false",
        "ULTRALYTICS_SAFE_LOAD": "1",
        "YOLO_CONFIG_DIR": str(settings_dir),
        "ORT_DISABLE_TELEMETRY": "1",
        "OPENVINO_TELEMETRY_OPTOUT": "1",
    }

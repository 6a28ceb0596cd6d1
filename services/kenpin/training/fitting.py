"""Fine-tuning with Ultralytics, in a process of its own for the reasons that `export` gives."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kenpin.errors import KenpinError
from kenpin.reports.training import NEEDS_EXTRA, Base, Findings
from kenpin.training.export import safe_environment
from kenpin.training.workspace import Workspace
from kenpin.vision.cores import usable_cores
from kenpin.vision.download import sha256_of


class KilledError(KenpinError):
    """The training's process was ended from outside. It can go on from its last epoch."""


def require_extra() -> None:
    if find_spec("ultralytics") is None:
        raise KenpinError(NEEDS_EXTRA)


def describe(weights: Path, name: str) -> tuple[Base, str]:
    """The base, and the device that it would be trained on. Refuses what is not an Ultralytics detector."""
    told: dict[str, Any] = {}
    failure = f"{name} cannot be loaded as the weights of an Ultralytics detector"
    _run({"task": "describe", "weights": str(weights.absolute())}, told.update, failure)
    return Base(name=name, sha256=sha256_of(weights), labels=told["labels"]), told["device"]


def fit(place: Workspace, findings: Findings, progress: Callable[[int, int], object]) -> None:
    """Train until `place.weights` exists, from the last checkpoint if there is one. Progress is in steps."""
    order = {"task": "fit", "folder": str(place.folder), "photos": findings.training_photos}
    _run(order | findings.recipe.model_dump(), lambda news: progress(news["step"], news["steps"]), "Training failed")


def _run(order: dict[str, Any], hear: Callable[[dict[str, Any]], object], failure: str) -> None:
    require_extra()
    # Threads that spin while they wait would take the cores from live jobs, and from each other.
    threads = {"OMP_NUM_THREADS": str(usable_cores()), "OMP_WAIT_POLICY": "PASSIVE", "YOLO_VERBOSE": "false"}
    with TemporaryDirectory(prefix="kenpin-") as folder, Path(folder, "log").open("w+", errors="replace") as log:
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "kenpin.training.ultralytics_fitting"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=folder,
            env=os.environ | safe_environment(Path(folder)) | threads,
        ) as process:
            assert process.stdin
            assert process.stdout
            try:
                with process.stdin:
                    process.stdin.write(json.dumps(order).encode())
                for line in process.stdout:
                    hear(json.loads(line))
            except BaseException:
                process.kill()
                raise
        if process.returncode < 0:
            raise KilledError(f"{failure}: {signal.strsignal(-process.returncode)}. It may have run out of memory.")
        if process.returncode:
            log.seek(0)
            cause = log.read().strip().rpartition("\n")[2]
            raise KenpinError(f"{failure}: {cause}")

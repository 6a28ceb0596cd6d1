"""Trying a model file in a process of its own, so that neither its engine nor its faults stay in the caller's."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

from kenpin.errors import KenpinError
from kenpin.vision.build import Build


def inspect_model(path: Path, labels: Sequence[str] | None = None) -> Build:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(_load, path, labels).result()
        except BrokenProcessPool as error:
            raise KenpinError(f"The model {path.name} crashed the engine that loaded it.") from error


def _load(path: Path, labels: Sequence[str] | None) -> Build:
    from kenpin.vision.detector import Detector

    return Detector(path, labels=labels).build

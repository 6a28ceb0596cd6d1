"""Trying a model file in a process of its own, so that neither its engine nor its faults stay in the caller's."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from kenpin.errors import KenpinError, LimitError
from kenpin.vision.build import Build

Answer = TypeVar("Answer")

TRIAL_SECONDS = 120  # of processor time
TRIAL_BYTES = 8_000_000_000
_TRIAL_SIZES = ((640, 480), (480, 640), (640, 360), (640, 640))


@dataclass(frozen=True)
class Vetted:
    build: Build
    licence: str | None  # as the file states it


def inspect_model(path: Path, labels: Sequence[str] | None = None) -> Build:
    return _apart(f"The model {path.name} crashed the engine that loaded it.", _load, path, labels)


def vet_upload(path: Path, labels: Sequence[str] | None = None) -> Vetted:
    """A stranger's file must be complete in itself, and answer photos of every shape within the limits."""
    crash = f"The model {path.name} crashed its engine, or took more than {TRIAL_SECONDS} s for four photos."
    return _apart(crash, _vet, path, labels, TRIAL_SECONDS)


def _apart(crash: str, work: Callable[..., Answer], *arguments: object) -> Answer:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(work, *arguments).result()
        except BrokenProcessPool as error:
            raise KenpinError(crash) from error


def _load(path: Path, labels: Sequence[str] | None) -> Build:
    from kenpin.vision.detector import Detector

    return Detector(path, labels=labels).build


def _vet(path: Path, labels: Sequence[str] | None, seconds: int) -> Vetted:
    import resource

    from kenpin.vision.detector import Detector

    for kind, limit in {
        resource.RLIMIT_CPU: seconds,
        resource.RLIMIT_DATA: TRIAL_BYTES,
        resource.RLIMIT_CORE: 0,
    }.items():
        with suppress(ValueError):  # The operator's own limit is lower.
            resource.setrlimit(kind, (limit, limit))
    try:
        licence = _stated_licence(path)
        detector = Detector(path, labels=labels)
        for photo in _noise():
            detector.detect(photo)
    except KenpinError:
        raise
    except MemoryError as error:
        raise LimitError(f"The model {path.name} needs more than {TRIAL_BYTES / 1e9:g} GB of memory.") from error
    except Exception as error:  # The engines' errors share no class.
        raise KenpinError(f"The model {path.name} fails on a photo: {str(error)[:500]}") from error
    return Vetted(detector.build, licence)


def _stated_licence(path: Path) -> str | None:
    """Also refuses a file that refers to others, before any library can follow the reference."""
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    try:
        model = onnx.ModelProto.FromString(path.read_bytes())
    except DecodeError:
        return None  # Loading it will say what it is instead.
    for part in _parts(model):
        is_external = isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data)
        if is_external or (isinstance(part, onnx.NodeProto) and part.op_type == "EPContext"):
            raise KenpinError(f"The model {path.name} refers to other files. Save it as one file, with its weights.")
    return next((entry.value[:200] for entry in model.metadata_props if entry.key == "license"), None)


def _parts(message: Any) -> Iterator[Any]:
    """Tensors also lie in attributes, subgraphs, functions and sparse tensors, so every message is visited."""
    yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type and field.is_repeated:
            for inner in getattr(message, field.name):
                yield from _parts(inner)
        elif field.message_type and message.HasField(field.name):
            yield from _parts(getattr(message, field.name))


def _noise() -> Iterator[bytes]:
    import cv2
    import numpy as np

    for width, height in _TRIAL_SIZES:
        yield cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))[1].tobytes()

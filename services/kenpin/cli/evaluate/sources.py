"""Where `kenpin evaluate` gets its detections: from a file, or from a model run on the truth's photos."""

import hashlib
from dataclasses import replace
from pathlib import Path

from kenpin import formats
from kenpin.cli.options import model_path
from kenpin.cli.terminal import Progress, as_text
from kenpin.errors import KenpinError
from kenpin.reports.evaluation import Photos, Source
from kenpin.reports.model_run import Found, locate_photos, photos_fingerprint, run_model
from kenpin.stats.evaluation.coco import AP_FLOOR, has_outlines
from kenpin.stats.evaluation.study import DEFAULT_CONFIDENCE

# Among this many detections, a model that was run to the floor has some that score under this.
_MANY, _LOW_SCORE = 100, 0.05


class DataSet:
    def __init__(self, path: Path, images: Path | None, photos: Photos, annotator: str | None) -> None:
        self._path, self._images, self._photos, self._annotator = path, images, photos, annotator
        self.name = _name(path)
        # Outlines take most of the reading time, and matter only against detections that have them.
        self.truth = formats.read(path, images=images, outlines=False)
        self.photos_sha256: str | None = None

    def detections(
        self, file: Path | None, model: str | None, confidence: float | None, labels: list[str] | None
    ) -> Found:
        if file is None:
            return self._run(model, confidence, labels)
        objects = formats.read(file, images=self._images, truth=self.truth)
        if has_outlines(objects):
            self.truth = formats.read(self._path, images=self._images)
        if len(objects) >= _MANY and (lowest := objects.scores.min()) > _LOW_SCORE:
            notice = (
                f"No detection in {_name(file)} has a confidence under {lowest:.3g}. If those were left out, AP is too "
                f"low, and so is recall at lower thresholds. Run the model with --conf {AP_FLOOR:g} to include them."
            )
            objects = replace(objects, notices=(*objects.notices, notice))
        source = Source(_name(file), _sha256(file) if file.is_file() else None)
        return Found(objects, source, DEFAULT_CONFIDENCE if confidence is None else confidence)

    def _run(self, model: str | None, confidence: float | None, labels: list[str] | None) -> Found:
        cure = "Say where the photos are (--images), or score a file (--detections)."
        located = locate_photos(self.truth, self._photos, self._annotator, cure)
        onnx_file = model_path(model)
        with Progress(len(located)) as progress:
            found = run_model(located, onnx_file, labels, confidence, lambda read: progress.advance(succeeded=read))
        self.photos_sha256 = photos_fingerprint(map(_sha256, located.values()))
        return found


def _name(path: Path) -> str:
    return as_text(Path(path.resolve().name))


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise KenpinError(f"Cannot read {path}: {error.strerror}.") from error

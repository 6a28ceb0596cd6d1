"""Where `kenpin evaluate` gets its detections: from a file, or from a model run on the truth's photos."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from kenpin import formats
from kenpin.cli.detect_photos import as_text
from kenpin.cli.detect_progress import Progress
from kenpin.cli.options import model_path
from kenpin.errors import KenpinError
from kenpin.reports.evaluation import Photos, Source
from kenpin.shapes.annotations import Annotations
from kenpin.stats.evaluation.coco import AP_FLOOR, has_outlines
from kenpin.stats.evaluation.study import DEFAULT_CONFIDENCE
from kenpin.stats.names import some


@dataclass(frozen=True, eq=False)
class Found:
    objects: Annotations
    source: Source
    confidence: float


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
        source = Source(_name(file), _sha256(file) if file.is_file() else None)
        return Found(objects, source, DEFAULT_CONFIDENCE if confidence is None else confidence)

    def _run(self, model: str | None, confidence: float | None, labels: list[str] | None) -> Found:
        from kenpin.vision.pool import Failed, detect_files

        # A mistyped annotator leaves the images whole, and is named when the sets are aligned.
        answers = [each for each in self.truth.answers if self._annotator in (None, each.annotator)]
        unnamed = dict.fromkeys(replace(each, annotator=None) for each in answers or self.truth.answers)
        located = {answer: self._photos(answer) for answer in unnamed}
        paths = [path for path in located.values() if path]
        if missing := sorted(answer.image for answer, path in located.items() if path is None):
            raise KenpinError(
                f"No photo was found for {len(missing):,} of {len(located):,} images: {some(missing)}. "
                "Say where the photos are (--images), or score a file (--detections)."
            )
        floor = AP_FLOOR if confidence is None else min(confidence, AP_FLOOR)
        found, failed, capped = [], [], []
        onnx_file = model_path(model)
        with Progress(len(paths)) as progress, detect_files(paths, onnx_file, floor, labels=labels) as run:
            confidence = run.build.confidence if confidence is None else confidence
            for answer, outcome in zip(located, run, strict=True):
                progress.advance(succeeded=not isinstance(outcome, Failed))
                if isinstance(outcome, Failed):
                    failed.append(f"{answer.image} ({outcome.reason})")
                    continue
                sized = replace(answer, width=outcome.width, height=outcome.height, fractional=False)
                found.append((sized, outcome.detections))
                if outcome.capped(confidence):
                    capped.append(answer.image)
        notices = []
        if failed:
            notices.append(f"Photos that cannot be read ({len(failed):,}): {some(sorted(failed))}.")
            if not found:
                raise KenpinError(notices[0])
        if capped:
            notices.append(f"The model reached its cap on detections in {some(sorted(capped))}, which lowers recall.")
        digests = sorted(map(_sha256, paths))
        self.photos_sha256 = hashlib.sha256("".join(f"{each}\n" for each in digests).encode()).hexdigest()
        objects = replace(Annotations.from_detections(found, run.build.labels), notices=tuple(notices))
        return Found(objects, Source(run.build.name, run.build.sha256, run.build), confidence)


def _name(path: Path) -> str:
    return as_text(Path(path.resolve().name))


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise KenpinError(f"Cannot read {path}: {error.strerror}.") from error

"""The detections that an evaluation scores: those of a model, run on the truth's photos."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kenpin.errors import KenpinError
from kenpin.reports.evaluation import Photos, Source
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.stats.evaluation.coco import AP_FLOOR
from kenpin.stats.names import some


@dataclass(frozen=True, eq=False)
class Found:
    objects: Annotations
    source: Source
    confidence: float


def locate_photos(truth: Annotations, photos: Photos, annotator: str | None, cure: str) -> dict[Answer, Path]:
    """The photo of each image to score. `cure` tells the user what to do if some are missing."""
    # A mistyped annotator leaves the images whole, and is named when the sets are aligned.
    answers = [each for each in truth.answers if annotator in (None, each.annotator)] or truth.answers
    located = {answer: photos(answer) for answer in dict.fromkeys(replace(each, annotator=None) for each in answers)}
    if missing := sorted(answer.image for answer, path in located.items() if path is None):
        raise KenpinError(
            f"No photo was found for {len(missing):,} of {len(located):,} images: {some(missing)}. {cure}"
        )
    return {answer: path for answer, path in located.items() if path}


def run_model(
    located: dict[Answer, Path],
    model: Path,
    labels: Sequence[str] | None,
    confidence: float | None,
    advance: Callable[[bool], object],
) -> Found:
    """`advance` hears, after each photo, whether it could be read. The confidence is by default the model's."""
    from kenpin.vision.pool import Failed, detect_files

    floor = AP_FLOOR if confidence is None else min(confidence, AP_FLOOR)
    found, failed, capped = [], [], []
    with detect_files(list(located.values()), model, floor, labels=labels) as run:
        confidence = run.build.confidence if confidence is None else confidence
        for answer, outcome in zip(located, run, strict=True):
            advance(not isinstance(outcome, Failed))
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
    objects = replace(Annotations.from_detections(found, run.build.labels), notices=tuple(notices))
    return Found(objects, Source(run.build.name, run.build.sha256, run.build), confidence)


def photos_fingerprint(digests: Iterable[str]) -> str:
    """One SHA-256 from those of all the photos, whatever their names and order."""
    return hashlib.sha256("".join(f"{each}\n" for each in sorted(digests)).encode()).hexdigest()

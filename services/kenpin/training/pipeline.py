"""One training, from labelled photos to a checked ONNX model. The command and the worker both call it."""

import json
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from itertools import count
from pathlib import Path

from kenpin import formats
from kenpin.errors import KenpinError
from kenpin.reports.model_run import run_model
from kenpin.reports.training import ExportCheck, Findings, LabelScores, Options, Scores, Trained
from kenpin.stats.evaluation.study import Settings, evaluate
from kenpin.training import fitting
from kenpin.training.examples import Progress
from kenpin.training.export import export_onnx
from kenpin.training.preparation import Material, survey, write_data
from kenpin.training.reference import try_weights
from kenpin.training.workspace import Workspace
from kenpin.vision.cache import write_whole
from kenpin.vision.comparison import difference, try_builds
from kenpin.vision.detector import CANDIDATE_FLOOR

CHECKED_PHOTOS = 20
LEAST_SHARED = 0.9


def prepare(
    place: Workspace,
    material: AbstractContextManager[Material],
    base: Callable[[], tuple[Path, str]],
    options: Options,
    progress: Progress,
    *,
    dry_run: bool = False,
) -> Findings:
    """A workspace that was prepared before is kept as it is, so a training that goes on has the same split.

    `base` gives the weights and their name.
    """
    if place.findings.exists():
        return Findings.model_validate_json(place.findings.read_bytes())
    progress("Reading the labels")
    with material as given:
        progress("Loading the base model")
        weights, name = base()
        findings, parts = survey(given, options, *fitting.describe(weights, name), progress)
        if not dry_run:
            shutil.rmtree(place.folder, ignore_errors=True)
            place.folder.mkdir(parents=True)
            shutil.copyfile(weights, place.base)
            write_data(place, parts, findings, progress)
            write_whole(place.findings, findings.model_dump_json().encode())
    return findings


def train(place: Workspace, findings: Findings, name: str, progress: Progress) -> Trained:
    """Leaves `place.weights` and `place.model`."""
    if not place.weights.exists():
        progress("Starting PyTorch")
        fitting.fit(place, findings, partial(progress, "Training"))
    progress("Exporting to ONNX")
    export_onnx(place.weights, place.model)
    truth = formats.read(place.validation)
    photos = {answer: place.data / "images" / "val" / answer.image for answer in truth.answers}
    done = count(1)
    found = run_model(photos, place.model, None, None, lambda _: progress("Scoring", next(done), len(photos)))
    result = evaluate(truth, found.objects, Settings(found.confidence)).result
    progress("Checking the export")
    return Trained(
        name=name,
        sha256=found.source.sha256 or "",
        findings=findings,
        history=json.loads(place.history.read_bytes()),
        validation=Scores.of(result),
        labels={
            label: LabelScores(precision=row.precision, recall=row.recall, ap=result.boxes.by_label.get(label))
            for label, row in result.scores.classes.items()
        },
        export_check=check_export(place.weights, place.model, [*photos.values()][:CHECKED_PHOTOS], found.confidence),
    )


def check_export(weights: Path, model: Path, photos: list[Path], confidence: float) -> ExportCheck:
    """The two pad a photo differently, which moves scores. So an export is refused only if it clearly differs."""
    before, (after,) = try_weights(weights, photos), try_builds([model], photos)
    if not (change := difference(before, after, confidence)).detections:
        change = difference(before, after, confidence := CANDIDATE_FLOOR)
    if change.shared.interval and change.shared.interval[1] < LEAST_SHARED:
        raise KenpinError(
            f"The ONNX model does not answer as its weights do: they share {change.shared.value:.0%} "
            f"of their detections on {len(photos)} photos."
        )
    measured = {name: getattr(change, name) for name in ("detections", "shared", "score_change", "box_iou")}
    return ExportCheck(photos=len(photos), confidence=confidence, **measured)

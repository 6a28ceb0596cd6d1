"""A promotion: the candidate and the live model on the test set, each as it is served, and the switch if it may be."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import msgspec
import numpy as np

from kenpin.errors import ConflictError
from kenpin.metrics.kinds.evaluation import detections_of, in_scope
from kenpin.reports.evaluation import Provenance, build_report
from kenpin.reports.model_run import Found, locate_photos
from kenpin.reports.training import Scores
from kenpin.shapes.annotations import Annotations
from kenpin.stats.evaluation.align import Selection
from kenpin.stats.evaluation.study import Settings
from kenpin.stats.names import label_key, some
from kenpin.stats.promotion import judge
from kenpin.store import datasets, promotions, registry, runs
from kenpin.store.dataset_contents import Opened, opened
from kenpin.store.evaluations import Contender
from kenpin.store.promotions import Plan
from kenpin.store.registry import Version
from kenpin.tasks.runs import Work
from kenpin.vision import near_duplicates


def run(work: Work) -> dict[str, Any]:
    plan = Plan.model_validate(work.run.parameters)
    work.progress("Reading the labels")
    with work.backend.db.read() as connection:
        dataset = datasets.get(connection, work.run.subject or "")
        candidate, live = (
            registry.get(connection, work.run.project, each.model_id or "") for each in (plan.candidate, plan.baseline)
        )
    labels, live_labels = plan.rules["labels"] or candidate.labels, plan.live_rules["labels"]
    live_labels = live.labels if live_labels is None else live_labels
    with opened(work.backend, dataset) as whole:
        truth = replace(whole, annotations=_unseen(work, whole, [candidate, live]))
        new = _served(work, "Running the candidate", plan, plan.candidate, labels, truth)
        old = _served(work, "Running the live model", plan, plan.baseline, live_labels, truth)
        work.progress("Scoring")
        named = f"{dataset.name} (test set, frozen on {dataset.frozen_at:%Y-%m-%d})"
        photos = dataset.contents.photos_sha256 if dataset.contents else None
        provenance = Provenance(named, new.source, old.source, dataset.labelled_by, photos)
        selection = Selection(only=in_scope(plan, truth.annotations, new.objects, old.objects))
        settings = Settings(new.confidence, selection=selection, baseline_confidence=old.confidence)
        report = build_report(
            truth.annotations, new.objects, provenance, settings, photos=truth.photo, baseline=old.objects
        )
        work.progress("Writing the report")
        work.save("report.html", report.html().encode())
    work.save("report.json", msgspec.json.encode(report.as_json()))
    evaluation = report.evaluation
    assert evaluation.comparison
    assert evaluation.baseline
    verdict = judge(evaluation, labels)
    if not (verdict.refuses or plan.dry_run):
        with work.backend.db.write() as connection:
            if runs.get(connection, work.run.id).cancel_requested:
                raise ConflictError("It was cancelled, and the model stays as it is.")
            promotions.carry_out(connection, work.run, work.run.author_id)
    differences = asdict(evaluation.comparison)
    return {
        "verdict": verdict,
        "refused": verdict.refuses,
        "scores": {candidate.id: Scores.of(evaluation.result), live.id: Scores.of(evaluation.baseline)},
        "overall": differences["overall"],
        "labels": differences["corrected"],
        "notices": [*evaluation.notices, *_blind_spots(candidate, labels, live_labels, truth.annotations)],
    }


def _served(work: Work, stage: str, plan: Plan, contender: Contender, labels: list[str], truth: Opened) -> Found:
    found = detections_of(work, stage, plan, contender, truth)
    objects = found.objects
    reported = np.array([name in labels for name in objects.label_names], bool)
    # A model that knows none of the test set's labels is no mistake here: it finds nothing.
    names = tuple(dict.fromkeys([*objects.label_names, *_missing(truth.annotations.label_names, objects.label_names)]))
    return replace(found, objects=replace(objects.select(reported[objects.label]), label_names=names))


def _unseen(work: Work, test_set: Opened, contenders: list[Version]) -> Annotations:
    """A test set that was frozen after a training may hold photos that were trained on. They prove nothing."""
    truth = test_set.annotations
    keys = [registry.thumbnails_key(each.id) for each in contenders if each.training]
    if not keys:
        return truth
    seen = np.concatenate([near_duplicates.from_bytes(work.backend.files.get(key)) for key in keys])
    located = locate_photos(truth, test_set.photo, None, "Freeze the set again with all its photos.")
    steps = work.track("Looking for photos that were trained on", located.values())
    thumbnails = near_duplicates.stack(near_duplicates.thumbnail(path.read_bytes()) for path in steps)
    fresh = near_duplicates.originals(thumbnails, seen) < 0
    if fresh.all():
        return truth
    if not fresh.any():
        raise ConflictError("Every photo of the test set was used in training. Freeze a test set of other photos.")
    leaked = sorted(answer.image for answer, is_fresh in zip(truth.answers, fresh, strict=True) if not is_fresh)
    notice = f"Test photos that one of the models was trained on are not scored ({len(leaked):,}): {some(leaked)}."
    kept = truth.select(fresh[truth.answer])
    return replace(
        kept,
        answers=tuple(answer for answer, is_fresh in zip(truth.answers, fresh, strict=True) if is_fresh),
        answer=(np.cumsum(fresh) - 1)[kept.answer],
        notices=(*truth.notices, notice),
    )


def _blind_spots(candidate: Version, labels: list[str], live_labels: list[str], truth: Annotations) -> list[str]:
    tested = tuple(truth.label_names[index] for index in np.unique(truth.label))
    gone, untested = _missing(live_labels, labels), _missing(labels, tested)
    notices = {
        f"The candidate lacks labels that the live model reports ({len(gone):,}): {some(gone, 100)}.": gone,
        f"The test set does not cover these labels of the candidate ({len(untested):,}): {some(untested)}.": untested,
        "The candidate was trained elsewhere, so Kenpin cannot tell whether it saw the test photos.": (
            candidate.origin == "uploaded"
        ),
    }
    return [notice for notice, applies in notices.items() if applies]


def _missing(labels: Sequence[str], among: Sequence[str]) -> list[str]:
    known = set(map(label_key, among))
    return [label for label in labels if label_key(label) not in known]

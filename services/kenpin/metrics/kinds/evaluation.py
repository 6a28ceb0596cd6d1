"""An evaluation: what `kenpin evaluate` does, on stored data sets and models."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from kenpin.reports.evaluation import Provenance, Source, build_report
from kenpin.reports.model_run import Found, locate_photos, run_model
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.stats.evaluation.align import Selection
from kenpin.stats.evaluation.study import DEFAULT_CONFIDENCE, Settings
from kenpin.stats.names import label_key
from kenpin.store import datasets, evaluations, models
from kenpin.store.dataset_contents import Opened, opened
from kenpin.store.evaluations import Contender, Plan
from kenpin.tasks.runs import Work

_SUMMARY = ("summary", "confidence", "overall", "coco", "coverage", "acceptance", "provenance", "notices")


def run(work: Work) -> dict[str, Any]:
    assert work.run.subject
    plan = Plan.model_validate(work.run.parameters)
    work.progress("Reading the labels")
    with work.backend.db.read() as connection:
        dataset = datasets.usable(connection, work.run.project, work.run.subject)
    with opened(work.backend, dataset) as truth:
        found = detections_of(work, "Running the model", plan, plan.candidate, truth)
        other = plan.baseline and detections_of(work, "Running the baseline", plan, plan.baseline, truth)
        work.progress("Scoring")
        settings = Settings(
            found.confidence,
            plan.iou,
            Selection(plan.rename, plan.labels or in_scope(plan, truth.annotations, found.objects), plan.annotator),
            _given(precision=plan.min_precision, recall=plan.min_recall),
            _given(precision=plan.want_precision, recall=plan.want_recall),
            other.confidence if other else None,
        )
        provenance = Provenance(
            dataset.name + (f" (test set, frozen on {dataset.frozen_at:%Y-%m-%d})" if dataset.frozen_at else ""),
            found.source,
            other.source if other else None,
            dataset.labelled_by,
            dataset.contents.photos_sha256 if dataset.contents else None,
        )
        baseline = other.objects if other else None
        report = build_report(
            truth.annotations, found.objects, provenance, settings, photos=truth.photo, baseline=baseline
        )
        work.progress("Writing the report")
        work.save("report.html", report.html().encode())
    document = report.as_json()
    work.save("report.json", msgspec.json.encode(document))
    work.save(evaluations.MATCHING, report.evaluation.result.matching.to_bytes())
    differences = document["comparison"] and document["comparison"]["overall"]
    return {name: document[name] for name in _SUMMARY} | {"differences": differences}


def detections_of(work: Work, stage: str, plan: Plan, contender: Contender, truth: Opened) -> Found:
    if contender.detections_id:
        with work.backend.db.read() as connection:
            dataset = datasets.usable(connection, work.run.project, contender.detections_id)
        with opened(work.backend, dataset, truth=truth.annotations) as file:
            source = Source(dataset.name, dataset.contents.sha256 if dataset.contents else None)
            return Found(file.annotations, source, contender.confidence or DEFAULT_CONFIDENCE)
    assert contender.model_id
    with work.backend.db.read() as connection:
        model = models.get(connection, contender.model_id)
    steps = work.track("Unpacking the photos", truth.annotations.answers)

    def unpack(answer: Answer) -> Path | None:
        next(steps, None)
        return truth.photo(answer)

    located = locate_photos(truth.annotations, unpack, plan.annotator, "Upload the set again with all its photos.")
    work.progress(stage, 0, len(located))
    done, file_path = count(1), work.backend.files.path(model.file_key)
    found = run_model(
        located, file_path, model.labels, contender.confidence, lambda _: work.progress(stage, next(done), len(located))
    )
    build = found.source.build and replace(found.source.build, name=model.name)
    objects = _on_one_scale(found.objects, found.confidence, contender.per_label)
    return Found(objects, Source(model.name, model.sha256, build), found.confidence)


def _on_one_scale(found: Annotations, confidence: float, per_label: dict[str, float]) -> Annotations:
    """Stretch the scores of labels that have a threshold of their own, so that it falls on `confidence`.

    The detections counted are then exactly those served, and a label's keep their order, on which its AP rests.
    """
    apart = {label: own for label, own in per_label.items() if label in found.label_names and own != confidence}
    if not apart:
        return found
    scores = found.scores.copy()
    for label, own in apart.items():
        rows = found.label == found.label_names.index(label)
        raw = scores[rows]
        below = np.minimum(raw / own * confidence, np.nextafter(confidence, 0))
        scores[rows] = np.where(raw < own, below, np.interp(raw, [own, 1], [confidence, 1]))
    listed = ", ".join(f"{label} {own:g}" for label, own in apart.items())
    notice = (
        f"The policy gives some labels a threshold of their own ({listed}), and they are counted at it. "
        f"Their scores are rescaled so that it reads as {confidence:g}."
    )
    return replace(found, scores=scores, notices=(*found.notices, notice))


def in_scope(plan: Plan, *sets: Annotations) -> list[str]:
    """Those of the policy's labels that occur, as a selection names them."""
    known = {label_key(name) for each in sets for name in each.label_names}
    return list(dict.fromkeys(plan.rename.get(label, label) for label in plan.scope or () if label_key(label) in known))


def _given(**values: float | None) -> dict[str, float]:
    return {name: value for name, value in values.items() if value is not None}

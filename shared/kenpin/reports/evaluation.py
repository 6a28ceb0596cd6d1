"""The evaluation report. `build_report` is the one call behind the command and the service."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kenpin.formats import share_sizes
from kenpin.reports import evaluation_words as words
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.stats.evaluation.study import Evaluation, Settings, evaluate, fingerprint
from kenpin.stats.names import some
from kenpin.vision.build import Build

Photos = Callable[[Answer], Path | None]  # as `kenpin.formats.open_images` gives


@dataclass(frozen=True)
class Source:
    """Where detections came from: a model with its build, or a file with its hash."""

    name: str
    sha256: str | None = None
    build: Build | None = None

    def __str__(self) -> str:
        run = f" ({self.build.family}, {self.build.engine}, {self.build.precision})" if self.build else ""
        return self.name + run + (f", SHA-256 {self.sha256}" if self.sha256 else "")


@dataclass(frozen=True)
class Provenance:
    data_set: str
    detections: Source
    baseline: Source | None = None
    labelled_by: str | None = None  # by default, the annotators whom the truth names
    photos_sha256: str | None = None


@dataclass(frozen=True, eq=False)
class Report:
    evaluation: Evaluation
    provenance: Provenance
    photos: Photos | None = None

    @property
    def summary(self) -> words.Summary:
        return words.summarise(self.evaluation)

    @property
    def labelled_by(self) -> str | None:
        named = sorted({answer.annotator for answer in self.evaluation.truth.answers if answer.annotator})
        return self.provenance.labelled_by or some(named, 20) or None

    def facts(self) -> dict[str, str]:
        """The provenance in words."""
        provenance, settings = self.provenance, self.evaluation.settings
        baseline = self.evaluation.baseline
        facts = {
            "Data set": provenance.data_set,
            "Labels' SHA-256": fingerprint(self.evaluation.truth),
            "Photos' SHA-256": provenance.photos_sha256,
            "Labelled by": self.labelled_by or "not stated",
            "Model" if provenance.detections.build else "Detections": provenance.detections,
            "Baseline": baseline and f"{provenance.baseline or 'unnamed'}, at confidence {baseline.scores.confidence}",
            "Settings": f"confidence at least {settings.confidence}, IoU at least {settings.iou}",
            "Labels renamed": ", ".join(f"{old} → {new}" for old, new in settings.selection.rename.items()),
            "Labels scored": ", ".join(settings.selection.only) or "all",
            "Made by": f"Kenpin {version('kenpin')}",
        }
        return {name: str(value) for name, value in facts.items() if value}

    def as_json(self) -> dict[str, Any]:
        provenance = asdict(self.provenance) | {
            "labelled_by": self.labelled_by,
            "labels_sha256": fingerprint(self.evaluation.truth),
            "kenpin": version("kenpin"),
        }
        return {"summary": asdict(self.summary)} | self.evaluation.as_json() | {"provenance": provenance}

    def html(self) -> str:
        """The photos must still be open."""
        from kenpin.reports import evaluation_figures as figures
        from kenpin.reports.frame import render

        return render("evaluation.html", report=self, figures=figures, words=words, **vars(self.evaluation))


def build_report(
    truth: Annotations,
    detections: Annotations,
    provenance: Provenance,
    settings: Settings,
    *,
    photos: Photos | None = None,
    baseline: Annotations | None = None,
) -> Report:
    truth, detections, *others = share_sizes(truth, detections, *([] if baseline is None else [baseline]))
    return Report(evaluate(truth, detections, settings, *others), provenance, photos)

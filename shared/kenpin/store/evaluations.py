"""Starting an evaluation. It is a run whose subject is the data set, and whose parameters are its `Plan`."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import Connection

from kenpin.errors import ConflictError, KenpinError
from kenpin.stats.routing import Label, Share, Threshold
from kenpin.store import datasets, models, projects, runs
from kenpin.store.projects import Project
from kenpin.store.runs import Run
from kenpin.store.signals import Queue

KIND = "evaluation"
MATCHING = "matching.npz"  # a `Matching`, from which any threshold can be scored

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    iou: float = Field(0.5, gt=0, le=1, description="The overlap from which a detection finds an object.")
    labels: list[Label] | None = Field(None, description="Score only these. Null: those of the project's policy.")
    rename: dict[Label, Label] = Field({}, description="Score one label as another.", examples=[{"cup": "mug"}])
    annotator: Label | None = Field(None, description="Whose answers are the truth, if the set has several.")
    min_precision: Share | None = Field(None, description="Makes it an acceptance test, judged on the interval.")
    min_recall: Share | None = Field(None, description="Makes it an acceptance test, judged on the interval.")
    want_precision: Share | None = Field(None, description="Find the threshold that gives this precision.")
    want_recall: Share | None = Field(None, description="Find the threshold that gives this recall.")


class NewEvaluation(Options):
    dataset_id: Id | None = Field(None, description="Null: the project's current test set.")
    model_id: Id | None = Field(None, description="Null: the project's model.")
    detections_id: Id | None = Field(None, description="An uploaded set to score in place of a model.")
    confidence: Threshold | None = Field(
        None, description="Null: the policy's thresholds for the project's model, another model's default, or 0.25."
    )
    baseline_model_id: Id | None = Field(None, description="A second model to compare with, photo by photo.")
    baseline_detections_id: Id | None = Field(None, description="An uploaded set to compare with.")
    baseline_confidence: Threshold | None = Field(None, description="Null: as for `confidence`.")

    @model_validator(mode="after")
    def _one_source_each(self) -> Self:
        if (self.model_id and self.detections_id) or (self.baseline_model_id and self.baseline_detections_id):
            raise ValueError("name a model or a set of detections, not both")
        return self


class Contender(BaseModel):
    name: str
    model_id: str | None = None
    detections_id: str | None = None
    confidence: float | None  # None: the default for a file
    per_label: dict[str, float] = {}  # the thresholds that the policy sets apart
    policy_version: int | None = None  # if the thresholds are the policy's


class Plan(Options):
    """All that decides the result, settled when the evaluation is asked for."""

    dataset_name: str
    candidate: Contender
    baseline: Contender | None
    scope: list[str] | None  # the labels to which the policy keeps


def start(connection: Connection, project_name: str, asked: NewEvaluation, author_id: str | None) -> Run:
    project = projects.get(connection, project_name)
    if asked.dataset_id:
        truth = datasets.usable(connection, project.name, asked.dataset_id)
    elif current := datasets.current_test_set(connection, project.name):
        truth = current
    else:
        raise ConflictError("This project has no test set. Freeze one, or name a data set.")
    if truth.is_detections:
        raise KenpinError(f"'{truth.name}' holds detections. Score it against the labels that it was made for.")
    candidate = _contender(connection, project, asked.model_id, asked.detections_id, asked.confidence)
    baseline = None
    if asked.baseline_model_id or asked.baseline_detections_id:
        confidence = asked.baseline_confidence or asked.confidence
        baseline = _contender(connection, project, asked.baseline_model_id, asked.baseline_detections_id, confidence)
    if any(each and each.model_id for each in (candidate, baseline)) and truth.contents and not truth.contents.photos:
        raise ConflictError(f"'{truth.name}' has no photos to run a model on. Upload it as a zip with its photos.")
    plan = Plan(
        **asked.model_dump(include=set(Options.model_fields)),
        dataset_name=truth.name,
        candidate=candidate,
        baseline=baseline,
        scope=None if project.policy.labels is None or candidate.detections_id else project.labels,
    )
    return runs.start(
        connection, project.name, Queue.METRICS, KIND, plan, author_id=author_id, subject=truth.id, is_report=True
    )


def _contender(
    connection: Connection, project: Project, model_id: str | None, detections_id: str | None, confidence: float | None
) -> Contender:
    if detections_id:
        name = datasets.usable(connection, project.name, detections_id).name
        return Contender(name=name, detections_id=detections_id, confidence=confidence)
    model = models.usable(connection, project.name, model_id) if model_id else project.model
    if confidence or model.id != project.model.id:
        return Contender(name=model.name, model_id=model.id, confidence=confidence or model.confidence)
    policy = project.policy
    return Contender(
        name=model.name,
        model_id=model.id,
        confidence=policy.confidence,
        per_label={label: rule.confidence for label, rule in policy.per_label.items() if rule.confidence},
        policy_version=project.policy_version,
    )

"""Starting a training. It is a run of the training worker, whose parameters are its `Plan`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection, select

from kenpin.errors import ConflictError, KenpinError
from kenpin.reports.training import DEFAULT_BASE, NEEDS_EXTRA, Findings, Options
from kenpin.settings import Settings
from kenpin.stats.names import some
from kenpin.stats.routing import Label
from kenpin.store import datasets, leases, registry, runs
from kenpin.store.database import upsert
from kenpin.store.evaluations import Id
from kenpin.store.ids import now
from kenpin.store.projects import Project
from kenpin.store.runs import Run
from kenpin.store.signals import Queue
from kenpin.store.tables.registry import training_findings

KIND = "training"


class NewTraining(Options):
    name: Label | None = Field(None, description="Of the new version. Null: the project's, with the time.")
    dataset_ids: Annotated[list[Id], Field(max_length=50)] | None = Field(None, description="To learn from.")
    reviewed: bool | None = Field(None, description="Learn from the reviewed photos. Null: if no data set is named.")
    base: Label | None = Field(
        None,
        description="`yolo11n.pt`, a file in the server's `weights` folder, or the id of a trained version. "
        "Null: the live model if it was trained here, otherwise `yolo11n.pt`.",
    )
    dry_run: bool = Field(False, description="Check the data, and stop before training.")


class Plan(NewTraining):
    name: str
    dataset_ids: list[str]
    reviewed: bool
    base: str
    base_name: str
    parent_id: str | None  # if the base is a version


def why_unavailable(connection: Connection, settings: Settings) -> str | None:
    if settings.redis_url is None:
        return None if find_spec("ultralytics") else f"{NEEDS_EXTRA} Then restart the server."
    if Queue.TRAINING in leases.living_workers(connection):
        return None
    return f"No training worker is running. {NEEDS_EXTRA} Then start one: kenpin worker training."


def why_not_learnable(dataset: datasets.Dataset) -> str | None:
    if dataset.frozen_at:
        return f"'{dataset.name}' is a test set. A model that learnt from it could not be tested on it."
    if dataset.contents is None:
        return f"'{dataset.name}' is still being read. Ask again when it is ready."
    if dataset.is_detections or not dataset.contents.photos:
        return f"'{dataset.name}' has no labelled photos. Upload a zip of the labels with their photos."
    return None


def local_weights(settings: Settings) -> dict[str, Path]:
    """What the operator put into the data folder. A user's text is looked up here, and never used as a path."""
    found = sorted((settings.data_dir / "weights").glob("*.pt"))
    return {path.name: path for path in found if path.is_file() and path.name.isprintable()}


def bases(connection: Connection, settings: Settings, project: Project) -> dict[str, str]:
    """The name of each possible base, by the value that chooses it. The default comes first."""
    trained = {each.id: each.name for each in registry.newest_first(connection, project.name) if each.training}
    live = {project.model.id: project.model.name} if project.model.id in trained else {}
    return live | {name: name for name in [DEFAULT_BASE, *local_weights(settings)]} | trained


def start(connection: Connection, settings: Settings, project: Project, asked: NewTraining, author_id: str) -> Run:
    if reason := why_unavailable(connection, settings):
        raise ConflictError(reason)
    dataset_ids = list(dict.fromkeys(asked.dataset_ids or ()))
    reviewed = not dataset_ids if asked.reviewed is None else asked.reviewed
    if not (dataset_ids or reviewed):
        raise KenpinError("Choose what to learn from: the reviewed photos, a data set, or both.")
    for dataset_id in dataset_ids:
        if reason := why_not_learnable(datasets.usable(connection, project.name, dataset_id)):
            raise ConflictError(reason)
    choices = bases(connection, settings, project)
    if (base := asked.base or next(iter(choices))) not in choices:
        raise KenpinError(
            f"'{base}' cannot be trained. The base must be an Ultralytics .pt file in the server's weights folder, "
            f"or a version that was trained here: {some(choices, 20)}."
        )
    name = asked.name or f"{project.name}-{now():%Y%m%d-%H%M}"
    settled = {"name": name, "dataset_ids": dataset_ids, "reviewed": reviewed}
    start_from = {"base": base, "base_name": choices[base], "parent_id": None if base.endswith(".pt") else base}
    plan, subject = Plan.model_validate(asked.model_dump() | settled | start_from), next(iter(dataset_ids), None)
    return runs.start(
        connection, project.name, Queue.TRAINING, KIND, plan, author_id=author_id, subject=subject, is_report=True
    )


def findings_of(connection: Connection, run_id: str) -> Findings | None:
    found = connection.scalar(select(training_findings.c.findings).where(training_findings.c.run_id == run_id))
    return Findings.model_validate(found) if found else None


def show_findings(connection: Connection, run_id: str, findings: Findings) -> None:
    row = {"findings": findings.model_dump(mode="json")}
    statement = upsert(connection, training_findings).values(run_id=run_id, **row)
    connection.execute(statement.on_conflict_do_update(index_elements=["run_id"], set_=row))

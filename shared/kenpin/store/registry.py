"""The models that a project can use, each with where it came from."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, insert, select

from kenpin.errors import NotFoundError
from kenpin.reports.training import Recipe, Scores, Trained
from kenpin.store import models
from kenpin.store.models import Model
from kenpin.store.runs import Run, RunStatus
from kenpin.store.tables import core
from kenpin.store.tables.registry import versions
from kenpin.store.tables.runs import runs
from kenpin.vision.build import Build


class Training(BaseModel):
    """How a model was trained."""

    base: str = Field(examples=["yolo11n.pt"])
    base_sha256: str
    sources: list[str]
    dataset_ids: list[str]
    photos: int = Field(description="For training and validation together.")
    photos_sha256: str
    recipe: Recipe
    validation: Scores = Field(description="These photos chose the best epoch, so they flatter the model a little.")

    @classmethod
    def of(cls, trained: Trained, dataset_ids: list[str]) -> "Training":
        findings = trained.findings
        return cls(
            **findings.model_dump(include={"sources", "photos_sha256", "recipe"}),
            base=findings.base.name,
            base_sha256=findings.base.sha256,
            dataset_ids=dataset_ids,
            photos=findings.training_photos + findings.validation_photos,
            validation=trained.validation,
        )


class Tested(Scores):
    test_set: str
    test_set_id: str
    promotion_id: str


class Version(Model):
    origin: Literal["server", "trained", "uploaded"] = Field(description="`server`: named with `--model`.")
    licence: str | None = Field(description="Null if nobody stated it.", examples=["AGPL-3.0"])
    parent_id: str | None = Field(description="The version that was its base, if its base was one.")
    training: Training | None
    test: Tested | None = Field(description="From the latest promotion in which it was compared.")
    run_id: str | None = Field(description="That trained or checked it.")
    author: str | None


@dataclass(frozen=True)
class Origin:
    licence: str | None
    parent_id: str | None = None
    training: Training | None = None


_ALL = (
    select(core.models, *versions.c["origin", "licence", "parent_id", "training", "run_id"])
    .add_columns(core.accounts.c.name.label("author"))
    .outerjoin(versions, versions.c.model_id == core.models.c.id)
    .outerjoin(core.accounts, core.accounts.c.id == versions.c.author_id)
)


def weights_key(model_id: str) -> str:
    """A trained model's `.pt`, which can be the base of the next."""
    return f"models/{model_id}.pt"


def thumbnails_key(model_id: str) -> str:
    """Of every photo that a trained model or one of its ancestors saw, for `kenpin.vision.near_duplicates`."""
    return f"models/{model_id}.npz"


def file_keys(connection: Connection) -> list[str]:
    """Every file that the models of all projects need."""
    rows = connection.execute(_ALL.with_only_columns(core.models.c.id, versions.c.origin)).all()
    trained = [key(row.id) for row in rows if row.origin == "trained" for key in (weights_key, thumbnails_key)]
    return [models.file_key(row.id) for row in rows] + trained


def add(connection: Connection, model_id: str, run: Run, build: Build, origin: Origin) -> None:
    """Its files are stored already. A run's second attempt adds nothing."""
    if exists(connection, model_id):
        return
    models.record(connection, model_id, build)
    training = origin.training and origin.training.model_dump(mode="json")
    row = {"model_id": model_id, "project": run.project, "run_id": run.id, "author_id": run.author_id}
    row |= {"origin": "trained" if training else "uploaded", "licence": origin.licence, "parent_id": origin.parent_id}
    connection.execute(insert(versions).values(**row, training=training))


def exists(connection: Connection, model_id: str) -> bool:
    return connection.scalar(select(core.models.c.id).where(core.models.c.id == model_id)) is not None


def get(connection: Connection, project: str, model_id: str) -> Version:
    for version in _first(connection, project, 1, core.models.c.id == model_id):
        return version
    raise NotFoundError(f"There is no model '{model_id}'.")


def newest_first(connection: Connection, project: str, before: str | None = None, limit: int = 500) -> list[Version]:
    return _first(connection, project, limit, *([core.models.c.id < before] if before else []))


def _first(connection: Connection, project: str, limit: int, *conditions: ColumnElement[bool]) -> list[Version]:
    found = _ALL.where(models.seen_by(project), *conditions).order_by(core.models.c.id.desc()).limit(limit)
    scores = _test_scores(connection, project)
    return [_version(row, scores.get(row.id)) for row in connection.execute(found)]


def _test_scores(connection: Connection, project: str) -> dict[str, Tested]:
    done = (runs.c.project == project) & (runs.c.kind == "promotion") & (runs.c.status == RunStatus.DONE)
    columns = runs.c.id, runs.c.subject, runs.c.parameters["dataset_name"], runs.c.result["scores"]
    return {
        model_id: Tested(**scores, test_set=name, test_set_id=dataset_id, promotion_id=run_id)
        for run_id, dataset_id, name, both in connection.execute(select(*columns).where(done).order_by(runs.c.id))
        for model_id, scores in both.items()
    }


def _version(row: Row[Any], test: Tested | None) -> Version:
    named = {} if row.origin else {"origin": "server", "licence": _catalogue_licence(row.name, row.sha256)}
    return Version.model_validate(row._asdict() | named | {"test": test})


def _catalogue_licence(name: str, sha256: str) -> str | None:
    from kenpin.vision.catalogue import CATALOGUE

    same = (each for each in CATALOGUE.values() if each.sha256 == sha256 or (each.assembled and each.name == name))
    return next((each.licence for each in same), None)

"""The models that the server knows. Their files are stored too, so every worker runs the same bytes."""

from datetime import datetime
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, insert, select, update

from kenpin.errors import NotFoundError
from kenpin.store.files import Files
from kenpin.store.ids import new_id, now
from kenpin.store.tables.core import models
from kenpin.store.tables.registry import versions
from kenpin.vision.build import Build


class Model(BaseModel, from_attributes=True):
    id: str
    name: str
    sha256: str
    family: str
    labels: list[str]
    confidence: float
    review_below: float
    is_default: bool
    created_at: datetime

    @property
    def file_key(self) -> str:
        return file_key(self.id)


def add(connection: Connection, files: Files, path: Path, build: Build) -> Model:
    model_id = new_id()
    with path.open("rb") as file:
        files.put(file_key(model_id), file)
    return record(connection, model_id, build)


def record(connection: Connection, model_id: str, build: Build) -> Model:
    """For a model whose file is stored already."""
    described = ("name", "sha256", "family", "labels", "confidence", "review_below")
    values = {name: getattr(build, name) for name in described}
    connection.execute(insert(models).values(id=model_id, is_default=False, created_at=now(), **values))
    return get(connection, model_id)


def get(connection: Connection, model_id: str, *conditions: ColumnElement[bool]) -> Model:
    row = connection.execute(select(models).where(models.c.id == model_id, *conditions)).first()
    if row is None:
        raise NotFoundError(f"There is no model '{model_id}'.")
    return Model.model_validate(row)


def usable(connection: Connection, project: str, model_id: str) -> Model:
    return get(connection, model_id, seen_by(project))


def newest_first(connection: Connection, project: str | None = None) -> list[Model]:
    """The models that were named to the server, and those of the project."""
    found = select(models).where(seen_by(project)).order_by(models.c.id.desc())
    return [Model.model_validate(row) for row in connection.execute(found)]


def seen_by(project: str | None) -> ColumnElement[bool]:
    of_others = select(versions.c.model_id).where(versions.c.project.is_distinct_from(project))
    return models.c.id.not_in(of_others.correlate(None))


def default(connection: Connection) -> Model | None:
    """The server's model, which every project without one of its own uses."""
    row = connection.execute(select(models).where(models.c.is_default)).first()
    return Model.model_validate(row) if row else None


def make_default(connection: Connection, model: Model) -> None:
    connection.execute(update(models).values(is_default=False))
    connection.execute(update(models).where(models.c.id == model.id).values(is_default=True))


def file_key(model_id: str) -> str:
    return f"models/{model_id}.onnx"

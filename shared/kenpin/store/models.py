"""The models that the server knows. Their files are stored too, so every worker runs the same bytes."""

from datetime import datetime
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy import Connection, insert, select, update

from kenpin.errors import NotFoundError
from kenpin.store.files import Files
from kenpin.store.ids import new_id, now
from kenpin.store.tables.core import models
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
        return _file_key(self.id)


def add(connection: Connection, files: Files, path: Path, build: Build) -> Model:
    model_id = new_id()
    with path.open("rb") as file:
        files.put(_file_key(model_id), file)
    described = ("name", "sha256", "family", "labels", "confidence", "review_below")
    values = {name: getattr(build, name) for name in described}
    connection.execute(insert(models).values(id=model_id, is_default=False, created_at=now(), **values))
    return get(connection, model_id)


def get(connection: Connection, model_id: str) -> Model:
    row = connection.execute(select(models).where(models.c.id == model_id)).first()
    if row is None:
        raise NotFoundError(f"There is no model '{model_id}'.")
    return Model.model_validate(row)


def newest_first(connection: Connection) -> list[Model]:
    return [Model.model_validate(row) for row in connection.execute(select(models).order_by(models.c.id.desc()))]


def default(connection: Connection) -> Model | None:
    """The server's model, which every project without one of its own uses."""
    row = connection.execute(select(models).where(models.c.is_default)).first()
    return Model.model_validate(row) if row else None


def make_default(connection: Connection, model: Model) -> None:
    connection.execute(update(models).values(is_default=False))
    connection.execute(update(models).where(models.c.id == model.id).values(is_default=True))


def _file_key(model_id: str) -> str:
    return f"models/{model_id}.onnx"

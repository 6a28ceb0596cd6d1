"""Data sets and test sets. `dataset_contents` reads and writes what is in them."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import IO, Any, BinaryIO, Literal, cast

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select, update

from kenpin.errors import ConflictError, KenpinError, NotFoundError
from kenpin.store import runs, trash
from kenpin.store.backend import Backend
from kenpin.store.files import Files
from kenpin.store.ids import new_id, now
from kenpin.store.runs import Run
from kenpin.store.signals import Queue
from kenpin.store.tables.core import accounts
from kenpin.store.tables.datasets import datasets
from kenpin.store.tables.runs import runs as run_rows

_LONGEST_FILENAME_BYTES = 200


class Contents(BaseModel):
    images: int
    photos: int = Field(description="How many of the images came with a photo that can be read and fits its labels.")
    objects: int
    labels: dict[str, int] = Field(description="The number of objects of each label.", examples=[{"orange": 6}])
    annotators: list[str] = Field(description="Those whom the file names.")
    answers: int = Field(description="More than `images` where several annotators labelled an image.")
    sha256: str = Field(description="Of the file that can be downloaded.")
    labels_sha256: str | None = Field(description="As in a report. Null if images have several answers.")
    photos_sha256: str | None = Field(description="As in a report. Null if there are no photos.")
    notices: list[str] = Field(description="What was mended, or could not be used.")


class Dataset(BaseModel):
    id: str
    project: str
    name: str = Field(examples=["dock-3 spring"])
    status: Literal["reading", "failed", "ready", "frozen"] = Field(description="A `frozen` one is a test set.")
    labelled_by: str | None
    is_detections: bool = Field(description="It holds a model's output, to be scored against another data set.")
    filename: str
    size: int = Field(description="In bytes.")
    contents: Contents | None = Field(description="Null until the file has been read.")
    run: Run | None = Field(description="Until the file has been read: the progress of that, or why it failed.")
    author: str | None
    created_at: datetime
    frozen_at: datetime | None

    @property
    def file_key(self) -> str:
        return file_key(self.id)

    @property
    def labellers(self) -> str | None:
        """Who labelled it: as stated, or else as its file says."""
        return self.labelled_by or (", ".join(self.contents.annotators) if self.contents else "") or None

    @property
    def why_not_test_set(self) -> str | None:
        if self.contents is None:
            return "Its file has not been read."
        if self.is_detections:
            return "It holds a model's detections, not labels."
        if self.contents.labels_sha256 is None:
            return "A test set has one answer for each image. Make a consensus of the annotators first."
        if self.contents.photos < self.contents.images:
            return "A test set needs the photo of every image. Upload a zip of the labels with all their photos."
        return None


_ALL = select(datasets, accounts.c.name.label("author")).outerjoin(accounts, accounts.c.id == datasets.c.author_id)


def file_key(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def digests_key(dataset_id: str) -> str:
    return f"datasets/{dataset_id}.sha256"


def upload(
    backend: Backend,
    project: str,
    file: IO[bytes],
    filename: str,
    *,
    author_id: str,
    name: str | None = None,
    labelled_by: str | None = None,
    detections_on: str | None = None,
) -> Dataset:
    """Store the file, and queue its reading. `detections_on` is the data set on which a model made it, if one did."""
    dataset_id, filename = new_id(), plain_filename(filename)
    described = {"name": name or filename.rpartition(".")[0] or filename, "labelled_by": labelled_by}
    with storing(backend.files, dataset_id, file) as size, backend.db.write() as connection:
        if detections_on:
            usable(connection, project, detections_on)
        wanted = {"detections_on": detections_on}
        run = runs.start(connection, project, Queue.METRICS, "dataset", wanted, author_id=author_id, subject=dataset_id)
        stored = {"filename": filename, "size": size, "is_detections": bool(detections_on), "run_id": run.id}
        row = {"id": dataset_id, "project": project, "author_id": author_id, "created_at": now()}
        connection.execute(insert(datasets), row | described | stored)
        return get(connection, dataset_id)


@contextmanager
def storing(files: Files, dataset_id: str, file: IO[bytes]) -> Iterator[int]:
    """Gives the size. The file stays unless the block refuses it."""
    files.put(file_key(dataset_id), cast(BinaryIO, file))
    try:
        yield file.seek(0, io.SEEK_END)
    except KenpinError:
        delete_files(files, dataset_id)
        raise


def plain_filename(given: str) -> str:
    """The end of a user's name for a file, with nothing that leads to another folder."""
    last = re.sub(r"[\x00-\x1f\x7f]", "", re.split(r"[/\\]", given)[-1])
    return last.encode(errors="replace")[-_LONGEST_FILENAME_BYTES:].decode(errors="ignore").lstrip(". ") or "data"


def get(connection: Connection, dataset_id: str, *, lock: bool = False) -> Dataset:
    wanted = _ALL.where(datasets.c.id == dataset_id)
    row = connection.execute(wanted.with_for_update(of=datasets) if lock else wanted).first()
    if row is None:
        raise NotFoundError(f"There is no data set '{dataset_id}'.")
    return _dataset(connection, row)


def usable(connection: Connection, project: str, dataset_id: str) -> Dataset:
    """A data set of this project, for a run. It may still wait to be read, since runs are done in order."""
    dataset = get(connection, dataset_id)
    if dataset.project != project:
        raise NotFoundError(f"There is no data set '{dataset_id}'.")
    if dataset.status == "failed":
        raise ConflictError(f"The data set '{dataset.name}' could not be read.")
    return dataset


def newest_first(connection: Connection, project: str, before: str | None = None, limit: int = 500) -> list[Dataset]:
    older = [datasets.c.id < before] if before else []
    return _first(connection, limit, datasets.c.id, datasets.c.project == project, *older)


def frozen(connection: Connection, project: str, limit: int | None = None) -> list[Dataset]:
    """The test sets, the last frozen first."""
    when = datasets.c.frozen_at
    return _first(connection, limit, when, datasets.c.project == project, when.is_not(None))


def current_test_set(connection: Connection, project: str) -> Dataset | None:
    return next(iter(frozen(connection, project, 1)), None)


def photo_digests(files: Files, dataset: Dataset) -> set[str]:
    """The SHA-256 of each photo of a set that has been read, as it was first sent: for keeping it out of training."""
    return set(files.get(digests_key(dataset.id)).decode().split())


def describe(connection: Connection, dataset_id: str, **texts: str | None) -> Dataset:
    """Change `name` or `labelled_by`."""
    _unfrozen(connection, dataset_id)
    if texts:
        connection.execute(update(datasets).where(datasets.c.id == dataset_id).values(texts))
    return get(connection, dataset_id)


def freeze(connection: Connection, dataset_id: str, labelled_by: str | None = None) -> Dataset:
    """Make it the project's current test set. Freezing it again changes nothing."""
    dataset = get(connection, dataset_id, lock=True)
    if dataset.frozen_at is None:
        if reason := dataset.why_not_test_set:
            raise ConflictError(reason)
        if not (labellers := labelled_by or dataset.labellers):
            raise KenpinError("A test set must say who labelled it. Give `labelled_by`.")
        this = update(datasets).where(datasets.c.id == dataset_id)
        connection.execute(this.values(frozen_at=now(), labelled_by=labellers))
    return get(connection, dataset_id)


def remove(backend: Backend, dataset_id: str) -> None:
    """The reports made from it stay."""
    with backend.db.write() as connection:
        dataset = _unfrozen(connection, dataset_id)
        about_it = select(run_rows.c.id).where(run_rows.c.subject == dataset_id, run_rows.c.kind != "dataset")
        if connection.scalar(about_it.where(run_rows.c.finished_at.is_(None)).limit(1)):
            raise ConflictError("A run is using this data set. Wait for it, or cancel it.")
        connection.execute(delete(datasets).where(datasets.c.id == dataset.id))
        # Its worker stops a run that is gone.
        connection.execute(delete(run_rows).where(run_rows.c.subject == dataset_id, run_rows.c.kind == "dataset"))
        trash.discard(connection, (file_key(dataset_id), digests_key(dataset_id)))
    trash.empty(backend)


def delete_files(files: Files, dataset_id: str) -> None:
    files.delete(file_key(dataset_id))
    files.delete(digests_key(dataset_id))


def _unfrozen(connection: Connection, dataset_id: str) -> Dataset:
    dataset = get(connection, dataset_id, lock=True)
    if dataset.frozen_at:
        raise ConflictError("A test set is frozen: it cannot be changed or deleted.")
    return dataset


def _first(
    connection: Connection, limit: int | None, latest: ColumnElement[Any], *conditions: ColumnElement[bool]
) -> list[Dataset]:
    rows = connection.execute(_ALL.where(*conditions).order_by(latest.desc()).limit(limit)).all()
    return [_dataset(connection, row) for row in rows]


def _dataset(connection: Connection, row: Row[Any]) -> Dataset:
    run = runs.get(connection, row.run_id) if row.contents is None and row.run_id else None
    if row.contents is not None:
        status = "frozen" if row.frozen_at else "ready"
    else:  # A run that is done has just stored the contents, which the next look shows.
        status = "reading" if run and run.status not in ("failed", "cancelled") else "failed"
    return Dataset.model_validate(row._asdict() | {"run": run, "status": status})

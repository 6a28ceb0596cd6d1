"""Reviewed images as a data set."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Annotated, Literal
from urllib.parse import quote
from zipfile import ZipFile

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import Field
from sqlalchemy import ColumnElement, Connection, select

from kenpin.errors import NotFoundError
from kenpin.shapes.annotations import Answer
from kenpin.store import datasets, projects, review_sets
from kenpin.store.backend import Backend
from kenpin.store.jobs import JobFilter
from kenpin.store.tables.jobs import jobs
from kenpin.store.tables.reviews import reviews
from kenpin.web.access import Caller, Store, api
from kenpin.web.photos import stored_photo
from kenpin.web.schemas import Body, Text

router = api(tag="Reviews")

_VALIDATION_SHARE = 0.2


class ExportQuery(Body):
    project: Text | None = None
    format: Literal["coco", "yolo", "kenpin"] = "coco"
    photos: bool = Field(True, description="False gives the annotations alone.")
    source: Text | None = None
    batch_id: Text | None = None
    since: datetime | None = Field(None, description="Jobs sent at or after this time.")
    until: datetime | None = Field(None, description="Jobs sent before this time.")


class ZipResponse(StreamingResponse):
    media_type = "application/zip"


@router.get("/reviews/export", response_class=ZipResponse)
def export_reviewed_images(query: Annotated[ExportQuery, Query()], caller: Caller, store: Store) -> ZipResponse:
    """Every image that a person has answered, with the last answer. Empty images are in it, unusable ones are not.

    Photos of test sets, and those being labelled for one, are exported only by their `batch_id`.
    """
    from kenpin.formats import write

    name = query.project or caller.home_project
    caller.require(name)
    conditions = JobFilter(**query.model_dump(include={"source", "batch_id", "since", "until"})).conditions()
    with store.db.read() as connection:
        hashes = select(jobs.c.id, jobs.c.sha256).join(reviews).where(reviews.c.project == name, *conditions)
        sha256 = dict(connection.execute(hashes).all())
        spared = [] if query.batch_id else _without_test_photos(connection, store, name, sha256)
        reviewed = review_sets.reviewed_images(connection, projects.get(connection, name), *conditions, *spared)
    if not reviewed.answers:
        raise NotFoundError(f"Project '{name}' has no reviewed images{' that fit' if conditions else ' yet'}.")

    def split(answer: Answer) -> Literal["train", "val"]:
        """By content, so that a photo is on the same side in every export, however often it was sent."""
        return "val" if int(sha256[answer.image_id][:4], 16) < _VALIDATION_SHARE * 16**4 else "train"

    with ExitStack() as cleanup:
        file = cleanup.enter_context(TemporaryFile(dir=store.settings.data_dir))
        if notices := write(
            reviewed, file, query.format, partial(_photo, store) if query.photos else None, split=split
        ):
            with ZipFile(file, "a") as archive:
                archive.writestr("NOTICES.md", "".join(f"- {notice}\n" for notice in notices))
        headers = {
            "Content-Length": str(file.seek(0, 2)),
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}-reviewed-{query.format}.zip",
        }
        cleanup.pop_all()
    return ZipResponse(_pieces(file), headers=headers)


def _without_test_photos(
    connection: Connection, store: Backend, project: str, sha256: dict[str, str]
) -> list[ColumnElement[bool]]:
    """A model that is trained elsewhere on an export must not learn the photos that will judge it."""
    frozen = {
        digest for each in datasets.frozen(connection, project) for digest in datasets.photo_digests(store.files, each)
    }
    return [~jobs.c.labelling, jobs.c.id.not_in([job_id for job_id, digest in sha256.items() if digest in frozen])]


def _photo(store: Backend, answer: Answer) -> bytes | None:
    with suppress(NotFoundError):
        return stored_photo(store, str(answer.image_id))
    return None


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 1 << 20), b"")

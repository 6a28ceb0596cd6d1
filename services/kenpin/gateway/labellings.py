"""From unlabelled photos to a test set."""

from typing import Annotated

from fastapi import Depends, Query
from pydantic import Field

from kenpin.errors import KenpinError
from kenpin.gateway import batch_intake
from kenpin.gateway.batches import Upload, close_batch
from kenpin.gateway.datasets import Words
from kenpin.gateway.uploads import FILE, fields_of, form_of
from kenpin.store import batches, labellings
from kenpin.store.accounts import Name
from kenpin.store.batches import Batch
from kenpin.store.evaluations import Id
from kenpin.store.labellings import Labelling
from kenpin.web.access import Caller, PathProject, Store, api
from kenpin.web.schemas import Body, Page, Paging

router = api(tag="Labelling")
uploads = api(tag="Labelling", max_bytes=lambda settings: settings.max_upload_bytes)

_FILES = {"files": {"type": "array", "items": FILE, "description": "Photos, or zips of photos."}}


class PhotoFields(Body):
    name: Words = Field(None, description="Your name for the batch.", examples=["dock-3 spring"])


class NewLabelling(Body):
    batch_id: Id = Field(description="Photos that were uploaded for labelling, or any other batch.")
    reviewers: Annotated[int, Field(ge=2, le=9)] | Annotated[list[Name], Field(min_length=2, max_length=9)] = Field(
        2, description="How many answer each photo, or who.", examples=[["reviewer-1", "reviewer-2"]]
    )
    name: Words = Field(None, description="The test set's name. Default: the batch's.")


def visible_labelling(labelling_id: str, caller: Caller, store: Store) -> Labelling:
    with store.db.read() as connection:
        labelling = labellings.get(connection, labelling_id)
    caller.require(labelling.project)
    return labelling


PathLabelling = Annotated[Labelling, Depends(visible_labelling)]


@uploads.post("/projects/{name}/labelling-photos", status_code=202, openapi_extra=form_of(_FILES, PhotoFields))
def upload_labelling_photos(project: PathProject, upload: Upload, store: Store) -> Batch:
    """Upload a batch that is only to be labelled. Its photos stay out of counts, events, audits and quality."""
    fields, files = fields_of(upload, PhotoFields), batch_intake.files_in(upload, store.settings)
    if not files:
        raise KenpinError("The call has no files. Send photos, or a zip that holds some, as `files`.")
    with store.db.write() as connection:
        batch_intake.require_room(connection, store.settings, len(files))
        batch = batches.create(connection, project.name, None, "", name=fields.name)
    batch_intake.take_in(store, batch, files, labelling=True)
    return close_batch(batch, store)


@router.post("/projects/{name}/labellings", status_code=201)
def start_labelling(project: PathProject, body: NewLabelling, caller: Caller, store: Store) -> Labelling:
    """Send each photo of a batch to several reviewers, who see neither the model's answer nor each other's."""
    return labellings.start(store.db, project.name, body.batch_id, body.reviewers, body.name, caller.id)


@router.get("/projects/{name}/labellings")
def list_labellings(project: PathProject, paging: Annotated[Paging, Query()], store: Store) -> Page[Labelling]:
    """A project's labellings, the newest first."""
    with store.db.read() as connection:
        found = labellings.newest_first(connection, project.name, paging.cursor, paging.limit + 1)
    return Page[Labelling].of(found, paging.limit, lambda labelling: labelling.id)


@router.get("/labellings/{labelling_id}")
def get_labelling(labelling: PathLabelling) -> Labelling:
    """A labelling and its progress."""
    return labelling


@router.post("/labellings/{labelling_id}/stop", status_code=202)
def stop_labelling(labelling: PathLabelling, store: Store) -> Labelling:
    """Wait for no more answers. Each photo is soon settled by those that it has; with fewer than two it is left out."""
    with store.db.write() as connection:
        labellings.stop_waiting(connection, labelling)
    return labelling


@router.post("/labellings/{labelling_id}/freeze", status_code=202)
def freeze_labelling(labelling: PathLabelling, caller: Caller, store: Store) -> Labelling:
    """Make the project's current test set from the settled photos. 409 while any wait or are in dispute."""
    with store.db.write() as connection:
        return labellings.freeze(connection, labelling.id, caller.id)

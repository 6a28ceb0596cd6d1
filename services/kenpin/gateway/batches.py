"""Many photos in one call."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import Depends, Header, Query, Request, Response
from pydantic import Field

from kenpin.errors import ConflictError, KenpinError
from kenpin.gateway import batch_intake
from kenpin.gateway.spool import Spool, spooled
from kenpin.gateway.uploads import FILE, fields_of, form_of
from kenpin.store import batches, projects
from kenpin.store.batches import Batch, BatchFile
from kenpin.store.tables.batches import batches as batch_table
from kenpin.store.tables.core import Role
from kenpin.store.tables.jobs import Status
from kenpin.web.access import Caller, Store, api
from kenpin.web.schemas import Body, Page, Paging, Text

router = api(Role.CLIENT, tag="Batches", max_bytes=lambda settings: settings.max_upload_bytes)


class BatchFields(Body):
    project: Text | None = Field(None, description="Default: `default`, or the project that the key is limited to.")
    name: Text | None = Field(None, description="Your name for the batch.", examples=["morning-shift"])
    reference: Text | None = Field(None, description="Given to each job.", examples=["PO-1182"])
    source: Text | None = Field(None, description="Given to each job.", examples=["dock-3"])
    open: bool = Field(False, description="Keep the batch open for more files, until you close it.")


class BatchQuery(Paging):
    project: Text | None = None
    name: Text | None = None


class FileQuery(Paging):
    status: Status | Literal["refused"] | None = None


def _described_form(fields: type[Body]) -> dict[str, Any]:
    described = form_of(
        {"files": {"type": "array", "items": FILE, "description": "Photos, or zips of photos."}}, fields
    )
    del described["requestBody"]["content"]["multipart/form-data"]["schema"]["required"]  # An open batch needs none.
    return described


async def _upload(request: Request, store: Store) -> AsyncIterator[Spool]:
    store.files.require_room(int(request.headers.get("content-length", 0)))
    async with spooled(request, store.settings.data_dir, batch_intake.most_files(store.settings)) as spool:
        yield spool


def _visible_batch(batch_id: str, caller: Caller, store: Store) -> Batch:
    with store.db.read() as connection:
        batch = batches.get(connection, batch_id)
    caller.require(batch.project)
    return batch


Upload = Annotated[Spool, Depends(_upload)]
PathBatch = Annotated[Batch, Depends(_visible_batch)]


@router.post("/batches", status_code=202, openapi_extra=_described_form(BatchFields))
def submit_batch(
    upload: Upload,
    response: Response,
    caller: Caller,
    store: Store,
    idempotency_key: Annotated[
        Text | None, Header(description="A repeated key gives the first batch again, and completes it if need be.")
    ] = None,
) -> Batch:
    """Send photos, or zips of them. Each becomes a job, which waits behind single photos.

    The answer comes once all are stored durably. A file that is no usable image is refused alone.
    """
    fields = fields_of(upload, BatchFields)
    project = fields.project or caller.home_project
    caller.require(project)
    files = batch_intake.files_in(upload, store.settings)
    if not files and not fields.open:
        raise KenpinError("The call has no files. Send photos, or a zip that holds some, as `files`.")
    sent = [(part.filename, part.digest.hexdigest()) for part in upload.files]
    fingerprint = batch_intake.fingerprint(fields.model_dump(exclude={"project"}), sent)
    texts = fields.model_dump(include={"name", "reference", "source"})
    with store.db.write() as connection:
        projects.get(connection, project)
        batch = batches.create(connection, project, idempotency_key or None, fingerprint, **texts)
        if batch.status == "open":
            batch_intake.require_room(connection, store.settings, max(len(files) - batch.total, 0))
    response.headers["Location"] = f"/v1/batches/{batch.id}"
    if batch.status == "open":
        batch_intake.take_in(store, batch, files)
    return _visible_batch(batch.id, caller, store) if fields.open else close_batch(batch, store)


@router.post("/batches/{batch_id}/files", status_code=202, openapi_extra=_described_form(Body))
def add_batch_files(batch: PathBatch, upload: Upload, caller: Caller, store: Store) -> Batch:
    """Add photos or zips to an open batch. A file with a name and content that it has already is not added again."""
    if batch.status != "open":
        raise ConflictError(f"Batch '{batch.id}' is closed and takes no more files.")
    if upload.fields:
        raise KenpinError(f"This call takes only files, and '{next(iter(upload.fields))}' is not one.")
    files = batch_intake.files_in(upload, store.settings)
    with store.db.read() as connection:
        batch_intake.require_room(connection, store.settings, len(files))
    batch_intake.take_in(store, batch, files)
    return _visible_batch(batch.id, caller, store)


@router.post("/batches/{batch_id}/close")
def close_batch(batch: PathBatch, store: Store) -> Batch:
    """Say that all files have been added, so that the batch can finish."""
    with store.db.write() as connection:
        batches.close(connection, batch.id)
        return batches.get(connection, batch.id)


@router.get("/batches")
def list_batches(query: Annotated[BatchQuery, Query()], caller: Caller, store: Store) -> Page[Batch]:
    """Batches, the newest first, without those that were sent only to be labelled."""
    conditions = [] if caller.projects is None else [batch_table.c.project.in_(caller.projects)]
    wanted = [batch_table.c[name] == text for name in ("project", "name") if (text := getattr(query, name))]
    if query.project:
        caller.require(query.project)
    if query.cursor:
        wanted.append(batch_table.c.id < query.cursor)
    with store.db.read() as connection:
        found = batches.newest_first(connection, [*conditions, *wanted, ~batches.IS_FOR_LABELLING], query.limit + 1)
    return Page[Batch].of(found, query.limit, lambda batch: batch.id)


@router.get("/batches/{batch_id}")
async def get_batch(batch: PathBatch) -> Batch:
    """A batch and its progress."""
    return batch


@router.get("/batches/{batch_id}/files")
def list_batch_files(batch: PathBatch, query: Annotated[FileQuery, Query()], store: Store) -> Page[BatchFile]:
    """The status of each file, in the order in which they were taken in."""
    with store.db.read() as connection:
        found = batches.files(connection, batch.id, query.status, query.cursor or "", query.limit + 1)
    return Page[BatchFile].of(found, query.limit, lambda file: file.id)

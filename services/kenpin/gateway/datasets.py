"""Uploading data sets, and freezing them as test sets."""

from typing import Annotated

from fastapi import Depends, Query
from fastapi.responses import FileResponse
from pydantic import AfterValidator, Field

from kenpin.errors import KenpinError, NotFoundError
from kenpin.gateway.batches import Upload
from kenpin.gateway.uploads import FILE, fields_of, form_of
from kenpin.store import datasets
from kenpin.store.datasets import Dataset
from kenpin.web.access import Caller, PathProject, Store, api
from kenpin.web.schemas import Body, Page, Paging, Text

router = api(tag="Data sets")
uploads = api(tag="Data sets", max_bytes=lambda settings: settings.max_upload_bytes)

# Blank is the same as absent.
Words = Annotated[Text | None, AfterValidator(lambda text: (text or "").strip() or None)]

_LABELLED_BY = "Who made the labels, in words. Every report repeats it."
_FILE = {"file": FILE | {"description": "A zip of labels and photos, or one annotation file, in any known format."}}


class DatasetFields(Body):
    name: Words = Field(None, description="Default: the file's name.")
    labelled_by: Words = Field(None, description=_LABELLED_BY)
    detections_on: Words = Field(None, description="If the file is a model's output: the data set that it was run on.")


class Freezing(Body):
    labelled_by: Words = Field(None, description=_LABELLED_BY, examples=["Two inspectors of dock 3, by guideline v2"])


class Description(Freezing):
    name: Words = None


def visible_dataset(dataset_id: str, caller: Caller, store: Store) -> Dataset:
    with store.db.read() as connection:
        dataset = datasets.get(connection, dataset_id)
    caller.require(dataset.project)
    return dataset


PathDataset = Annotated[Dataset, Depends(visible_dataset)]


@uploads.post("/projects/{name}/datasets", status_code=202, openapi_extra=form_of(_FILE, DatasetFields))
def upload_dataset(project: PathProject, upload: Upload, caller: Caller, store: Store) -> Dataset:
    """Upload a data set. It is `reading` until the metrics worker has looked through it."""
    fields = fields_of(upload, DatasetFields)
    if len(upload.files) != 1:
        raise KenpinError("Send one `file`: a zip of the labels and photos, or an annotation file.")
    store.files.require_room()
    [part] = upload.files
    content, filename = upload.open(part), part.filename or ""
    return datasets.upload(store, project.name, content, filename, author_id=caller.id, **fields.model_dump())


@router.get("/projects/{name}/datasets")
def list_datasets(project: PathProject, paging: Annotated[Paging, Query()], store: Store) -> Page[Dataset]:
    """A project's data sets, the newest first."""
    with store.db.read() as connection:
        found = datasets.newest_first(connection, project.name, paging.cursor, paging.limit + 1)
    return Page[Dataset].of(found, paging.limit, lambda dataset: dataset.id)


@router.get("/projects/{name}/test-set")
def get_test_set(project: PathProject, store: Store) -> Dataset:
    """The project's current test set: the one frozen last."""
    with store.db.read() as connection:
        if current := datasets.current_test_set(connection, project.name):
            return current
    raise NotFoundError(f"Project '{project.name}' has no test set.")


@router.get("/datasets/{dataset_id}")
def get_dataset(dataset: PathDataset) -> Dataset:
    """A data set, with what it holds, or with the progress of reading it."""
    return dataset


@router.patch("/datasets/{dataset_id}")
def describe_dataset(dataset: PathDataset, body: Description, store: Store) -> Dataset:
    """Change the name, or who labelled it. 409 once it is frozen."""
    with store.db.write() as connection:
        return datasets.describe(connection, dataset.id, **body.model_dump(exclude_none=True))


@router.post("/datasets/{dataset_id}/freeze")
def freeze_dataset(dataset: PathDataset, store: Store, body: Freezing | None = None) -> Dataset:
    """Make it the project's current test set, for good. It needs every photo, and must say who labelled it."""
    with store.db.write() as connection:
        return datasets.freeze(connection, dataset.id, body.labelled_by if body else None)


@router.get(
    "/datasets/{dataset_id}/file",
    response_class=FileResponse,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def download_dataset(dataset: PathDataset, store: Store) -> FileResponse:
    """The file, byte for byte as it was uploaded or made. `kenpin evaluate` gives the same figures from it."""
    path = store.files.path(dataset.file_key)
    if not path.is_file():
        raise NotFoundError(f"The file of data set '{dataset.name}' is missing from the data folder.")
    return FileResponse(path, media_type="application/octet-stream", filename=dataset.filename)


@router.delete("/datasets/{dataset_id}", status_code=204)
def delete_dataset(dataset: PathDataset, store: Store) -> None:
    """Delete a data set with its photos. Its reports stay. 409 if it is frozen or in use."""
    datasets.remove(store, dataset.id)

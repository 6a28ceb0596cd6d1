"""A project's model versions, and uploading one."""

from typing import Annotated

from fastapi import Depends, Query
from fastapi.responses import FileResponse
from pydantic import Field

from kenpin.errors import KenpinError, NotFoundError
from kenpin.gateway.batches import Upload
from kenpin.gateway.datasets import Words
from kenpin.gateway.uploads import FILE, fields_of, form_of
from kenpin.store import model_uploads, registry
from kenpin.store.backend import Backend
from kenpin.store.datasets import plain_filename
from kenpin.store.registry import Version
from kenpin.store.runs import Run
from kenpin.web.access import Caller, PathProject, Store, api
from kenpin.web.schemas import Body, Page, Paging, Text

router = api(tag="Models")
uploads = api(tag="Models", max_bytes=lambda settings: min(settings.max_upload_bytes, model_uploads.MAX_BYTES))

_FILE = {"file": FILE | {"description": "One ONNX file with its weights inside: Ultralytics, YOLOX or DETR."}}
_BYTES: dict[int | str, dict[str, object]] = {200: {"content": {"application/octet-stream": {}}}}


class ModelFields(Body):
    name: Words = Field(None, description="Default: the file's name.")
    licence: Words = Field(None, description="Default: what the file states.")
    labels: str | None = Field(None, description="One a line, in class order. Default: the file's own.")


def _visible_version(model_id: Text, project: PathProject, store: Store) -> Version:
    with store.db.read() as connection:
        return registry.get(connection, project.name, model_id)


PathVersion = Annotated[Version, Depends(_visible_version)]


@uploads.post("/projects/{name}/models", status_code=202, openapi_extra=form_of(_FILE, ModelFields))
def upload_model(project: PathProject, upload: Upload, caller: Caller, store: Store) -> Run:
    """Upload an ONNX model. A run tries it in a process of its own, and its result names the new version."""
    fields = fields_of(upload, ModelFields)
    if len(upload.files) != 1:
        raise KenpinError("Send one `file`: an ONNX model.")
    [part] = upload.files
    filename = plain_filename(part.filename or "")
    plan = model_uploads.Plan(
        name=fields.name or filename.rpartition(".")[0] or filename,
        filename=filename,
        labels=[line.strip() for line in (fields.labels or "").splitlines() if line.strip()] or None,
        licence=fields.licence,
    )
    return model_uploads.start(store, project.name, upload.open(part), plan, caller.id)


@router.get("/projects/{name}/models")
def list_models(project: PathProject, paging: Annotated[Paging, Query()], store: Store) -> Page[Version]:
    """The project's own versions and the server's models, the newest first. The project says which is in service."""
    with store.db.read() as connection:
        found = registry.newest_first(connection, project.name, paging.cursor, paging.limit + 1)
    return Page[Version].of(found, paging.limit, lambda version: version.id)


@router.get("/projects/{name}/models/{model_id}")
def get_model(version: PathVersion) -> Version:
    """A version with its hash, labels, licence, parent, training data and scores."""
    return version


@router.get("/projects/{name}/models/{model_id}/file", response_class=FileResponse, responses=_BYTES)
def download_model(version: PathVersion, store: Store) -> FileResponse:
    """The ONNX file."""
    return _download(store, version.file_key, f"{version.name}.onnx")


@router.get("/projects/{name}/models/{model_id}/weights", response_class=FileResponse, responses=_BYTES)
def download_weights(version: PathVersion, store: Store) -> FileResponse:
    """The Ultralytics weights of a version that was trained here."""
    if not version.training:
        raise NotFoundError(f"'{version.name}' was not trained here, so there are no weights.")
    return _download(store, registry.weights_key(version.id), f"{version.name}.pt")


def _download(backend: Backend, key: str, name: str) -> FileResponse:
    if not (path := backend.files.path(key)).is_file():
        raise NotFoundError(f"The file of '{name}' is missing from the data folder.")
    return FileResponse(path, media_type="application/octet-stream", filename=plain_filename(name))

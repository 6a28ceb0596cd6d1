"""Following long work, cancelling it, and fetching what it made."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Query
from fastapi.responses import FileResponse

from kenpin.errors import NotFoundError
from kenpin.store import runs
from kenpin.store.backend import Backend
from kenpin.store.projects import Project
from kenpin.store.runs import Run, RunStatus
from kenpin.web.access import Caller, PathProject, Store, api
from kenpin.web.schemas import Page, Paging, Text

router = api(tag="Runs")

# A report holds users' text and needs nothing from outside itself: it may run no script and fetch nothing.
_SEALED = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'self'; sandbox allow-modals"
    )
}
_FILE_TYPES: dict[str, object] = {"text/html": {}, "application/json": {}, "application/octet-stream": {}}


class RunQuery(Paging):
    kind: Text | None = None
    subject: Text | None = None
    status: RunStatus | None = None


def run_of_kind(kind: str | None) -> Callable[..., Run]:
    """The dependency for a path's `{run_id}`."""

    def visible_run(run_id: str, caller: Caller, store: Store) -> Run:
        with store.db.read() as connection:
            run = runs.get(connection, run_id, kind)
        caller.require(run.project)
        return run

    return visible_run


def page_of_runs(backend: Backend, project: Project, kind: str | None, paging: Paging, **wanted: Any) -> Page[Run]:
    with backend.db.read() as connection:
        found = runs.newest_first(
            connection, project.name, kind, before=paging.cursor, limit=paging.limit + 1, **wanted
        )
    return Page[Run].of(found, paging.limit, lambda run: run.id)


PathRun = Annotated[Run, Depends(run_of_kind(None))]


@router.get("/projects/{name}/runs")
def list_runs(project: PathProject, query: Annotated[RunQuery, Query()], store: Store) -> Page[Run]:
    """A project's runs, the newest first."""
    return page_of_runs(store, project, query.kind, query, subject=query.subject, status=query.status)


@router.get("/runs/{run_id}")
def get_run(run: PathRun) -> Run:
    """A run, with its progress or its result."""
    return run


@router.post("/runs/{run_id}/cancel")
def cancel_run(run: PathRun, store: Store) -> Run:
    """Stop a run. One that has begun stays `running` for a second or so."""
    with store.db.write() as connection:
        return runs.cancel(connection, run.id)


@router.get("/runs/{run_id}/files/{file_name}", response_class=FileResponse, responses={200: {"content": _FILE_TYPES}})
def get_run_file(run: PathRun, file_name: str, store: Store) -> FileResponse:
    """One of the run's `files`, such as `report.html` or `report.json`."""
    if file_name not in run.files:
        raise NotFoundError(f"The run is {run.status} and has no file '{file_name}'.")
    path = store.files.path(runs.file_key(run.id, file_name))
    if not path.is_file():
        raise NotFoundError(f"The file '{file_name}' of run '{run.id}' is missing from the data folder.")
    media_type = {".html": "text/html", ".json": "application/json"}.get(path.suffix, "application/octet-stream")
    return FileResponse(path, headers=_SEALED, media_type=media_type)

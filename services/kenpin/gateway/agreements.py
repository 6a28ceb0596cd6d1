"""Measuring how well people agree."""

from typing import Annotated

from fastapi import Depends, Query

from kenpin.gateway.runs import page_of_runs, run_of_kind
from kenpin.store import agreements, runs
from kenpin.store.agreements import NewAgreement
from kenpin.store.runs import Run
from kenpin.web.access import Caller, PathProject, Store, api
from kenpin.web.schemas import Page, Paging

router = api(tag="Agreement")

PathAgreement = Annotated[Run, Depends(run_of_kind(agreements.KIND))]


@router.post("/projects/{name}/agreements", status_code=202)
def start_agreement(project: PathProject, caller: Caller, store: Store, body: NewAgreement | None = None) -> Run:
    """Start measuring agreement. With no body, it is that of all the project's second opinions."""
    with store.db.write() as connection:
        return agreements.start(connection, project.name, body or NewAgreement(), caller.id)


@router.get("/projects/{name}/agreements")
def list_agreements(project: PathProject, paging: Annotated[Paging, Query()], store: Store) -> Page[Run]:
    """A project's measurements of agreement, the newest first."""
    return page_of_runs(store, project, agreements.KIND, paging)


@router.get("/agreements/{run_id}")
def get_agreement(agreement: PathAgreement) -> Run:
    """Its progress, or its verdict and measures. `report.json` and `report.html` among its `files` have all."""
    return agreement


@router.delete("/agreements/{run_id}", status_code=204)
def delete_agreement(agreement: PathAgreement, store: Store) -> None:
    """Delete a measurement that has ended, and its report."""
    runs.remove(store, agreement)

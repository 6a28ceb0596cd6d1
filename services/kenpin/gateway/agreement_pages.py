"""The pages of agreement."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from kenpin.gateway.agreements import PathAgreement, list_agreements
from kenpin.gateway.figures import render
from kenpin.store import datasets, projects
from kenpin.web.access import PageProject, Store, pages
from kenpin.web.schemas import Paging, Text

router = pages()


@router.get("/agreement")
def agreements_page(request: Request, project: PageProject, store: Store, cursor: Text | None = None) -> HTMLResponse:
    with store.db.read() as connection:
        sets = [each for each in datasets.newest_first(connection, project.name) if each.contents]
    return render(request, "agreements.html", page=list_agreements(project, Paging(cursor=cursor), store), sets=sets)


@router.get("/agreement/{run_id}")
def agreement_page(request: Request, agreement: PathAgreement, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        return render(request, "agreement.html", project=projects.get(connection, agreement.project), run=agreement)

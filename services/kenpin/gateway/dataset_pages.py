"""The pages of data sets, and of labelling photos to make one."""

from fastapi import Request
from fastapi.responses import HTMLResponse
from sqlalchemy import select

from kenpin.gateway.datasets import PathDataset, list_datasets
from kenpin.gateway.figures import render
from kenpin.gateway.labellings import PathLabelling
from kenpin.store import agreements, batches, datasets, evaluations, labellings, projects, runs
from kenpin.store.tables.batches import batches as batch_rows
from kenpin.store.tables.labellings import labellings as labelling_rows
from kenpin.web.access import PageProject, Store, pages
from kenpin.web.schemas import Paging, Text

router = pages()

_BATCHES_OFFERED, _REFUSALS_SHOWN = 50, 100


@router.get("/datasets")
def datasets_page(request: Request, project: PageProject, store: Store, cursor: Text | None = None) -> HTMLResponse:
    with store.db.read() as connection:
        current = datasets.current_test_set(connection, project.name)
        under_way = [each for each in labellings.newest_first(connection, project.name) if each.status != "frozen"]
    page = list_datasets(project, Paging(cursor=cursor), store)
    return render(request, "datasets.html", page=page, current=current, labellings=under_way)


@router.get("/datasets/labellings")
def new_labelling_page(request: Request, project: PageProject, store: Store) -> HTMLResponse:
    unsent = batch_rows.c.id.not_in(select(labelling_rows.c.batch_id)) & batch_rows.c.closed_at.is_not(None)
    with store.db.read() as connection:
        offered = batches.newest_first(connection, [batch_rows.c.project == project.name, unsent], _BATCHES_OFFERED)
        people = labellings.candidates(connection, project.name)
    return render(request, "new_labelling.html", batches=offered, people=people)


@router.get("/datasets/labellings/{labelling_id}")
def labelling_page(request: Request, labelling: PathLabelling, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        project = projects.get(connection, labelling.project)
        measured = runs.newest_first(connection, project.name, agreements.KIND, subject=labelling.id, limit=1)
        refused = batches.files(connection, labelling.batch_id, "refused", "", _REFUSALS_SHOWN)
    agreement = next(iter(measured), None)
    return render(request, "labelling.html", project=project, labelling=labelling, agreement=agreement, refused=refused)


@router.get("/datasets/{dataset_id}")
def dataset_page(request: Request, dataset: PathDataset, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        project = projects.get(connection, dataset.project)
        current = datasets.current_test_set(connection, project.name)
        scored = runs.newest_first(connection, project.name, evaluations.KIND, subject=dataset.id, limit=10)
    return render(request, "dataset.html", project=project, dataset=dataset, current=current, evaluations=scored)

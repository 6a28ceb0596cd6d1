"""The pages of evaluations."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from kenpin.gateway.evaluations import Confidence, PathEvaluation, list_evaluations, scores_at
from kenpin.gateway.figures import render
from kenpin.store import datasets, models, projects
from kenpin.store.runs import RunStatus
from kenpin.web.access import PageProject, Store, pages
from kenpin.web.schemas import Paging, Text

router = pages()


@router.get("/evaluations")
def evaluations_page(
    request: Request, project: PageProject, store: Store, dataset: str | None = None, cursor: Text | None = None
) -> HTMLResponse:
    with store.db.read() as connection:
        read = [each for each in datasets.newest_first(connection, project.name) if each.contents]
        current = datasets.current_test_set(connection, project.name)
        known = models.newest_first(connection, project.name)
    return render(
        request,
        "evaluations.html",
        page=list_evaluations(project, Paging(cursor=cursor), store),
        truths=[each for each in read if not each.is_detections],
        outputs=[each for each in read if each.is_detections],
        models=known,
        chosen=dataset or (current and current.id),
    )


@router.get("/evaluations/{run_id}")
def evaluation_page(request: Request, evaluation: PathEvaluation, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        project = projects.get(connection, evaluation.project)
    result = evaluation.result if evaluation.status == RunStatus.DONE else None
    scores = scores_at(store, evaluation, result["confidence"]) if result else None
    return render(request, "evaluation.html", project=project, run=evaluation, scores=scores)


@router.get("/evaluations/{run_id}/scores")
def scores_part(request: Request, evaluation: PathEvaluation, confidence: Confidence, store: Store) -> HTMLResponse:
    """The part of the page that its slider replaces."""
    return render(request, "scores.html", run=evaluation, scores=scores_at(store, evaluation, confidence))

"""The pages of models, trainings and promotions."""

from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse

from kenpin.gateway.figures import render
from kenpin.gateway.models import list_models
from kenpin.gateway.promotions import PathPromotion, get_promotion
from kenpin.gateway.trainings import PathTraining, get_training
from kenpin.reports.training import ENOUGH_OBJECTS, ENOUGH_PHOTOS
from kenpin.store import datasets, model_uploads, projects, promotions, registry, runs, trainings
from kenpin.web.access import PageProject, Store, pages
from kenpin.web.schemas import Paging, Text

router = pages()

_RECENT = 8


@router.get("/models")
def models_page(request: Request, project: PageProject, store: Store, cursor: Text | None = None) -> HTMLResponse:
    with store.db.read() as connection:
        kinds = (trainings.KIND, promotions.KIND, model_uploads.KIND)
        recent = [run for kind in kinds for run in runs.newest_first(connection, project.name, kind, limit=_RECENT)]
        shown: dict[str, Any] = {
            "live": registry.get(connection, project.name, project.model.id),
            "test_set": datasets.current_test_set(connection, project.name),
            "learnable": [
                each
                for each in datasets.newest_first(connection, project.name)
                if not trainings.why_not_learnable(each)
            ],
            "bases": trainings.bases(connection, store.settings, project),
            "unavailable": trainings.why_unavailable(connection, store.settings),
            "recent": sorted(recent, key=lambda run: run.id, reverse=True)[:_RECENT],
            "switches": promotions.history(connection, project.name),
            "standing": promotions.standing(connection, project.name),
        }
    return render(request, "models.html", page=list_models(project, Paging(cursor=cursor), store), **shown)


@router.get("/models/trainings/{run_id}")
def training_page(request: Request, training: PathTraining, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        project = projects.get(connection, training.project)
        test_set = datasets.current_test_set(connection, project.name)
    asked = {name: training.parameters[name] for name in trainings.NewTraining.model_fields} | {"dry_run": False}
    return render(
        request,
        "training.html",
        project=project,
        run=get_training(training, store),
        test_set=test_set,
        asked=asked,
        enough={"objects": ENOUGH_OBJECTS, "photos": ENOUGH_PHOTOS},
    )


@router.get("/models/promotions/{run_id}")
def promotion_page(request: Request, promotion: PathPromotion, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        project = projects.get(connection, promotion.project)
    return render(request, "promotion.html", project=project, run=get_promotion(promotion, store))


@router.get("/models/{model_id}")
def model_page(request: Request, model_id: Text, project: PageProject, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        version = registry.get(connection, project.name, model_id)
        parent = version.parent_id and registry.get(connection, project.name, version.parent_id)
        test_set = datasets.current_test_set(connection, project.name)
    return render(request, "model.html", version=version, parent=parent, test_set=test_set)

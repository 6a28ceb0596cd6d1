"""Fine-tuning a model on a project's photos."""

from typing import Annotated

from fastapi import Depends, Query
from pydantic import Field

from kenpin.gateway.runs import page_of_runs, run_of_kind
from kenpin.reports.training import Findings
from kenpin.store import trainings
from kenpin.store.runs import Run
from kenpin.store.trainings import NewTraining
from kenpin.web.access import Caller, PathProject, Store, api
from kenpin.web.schemas import Page, Paging

router = api(tag="Training")

PathTraining = Annotated[Run, Depends(run_of_kind(trainings.KIND))]


class TrainingRun(Run):
    findings: Findings | None = Field(description="What the checks found. They are there before the first epoch.")


@router.post("/projects/{name}/trainings", status_code=202)
def start_training(project: PathProject, caller: Caller, store: Store, body: NewTraining | None = None) -> Run:
    """Start a training; with no body, on the reviewed photos. 409 says how to get a missing training worker."""
    with store.db.write() as connection:
        return trainings.start(connection, store.settings, project, body or NewTraining(), caller.id)


@router.get("/projects/{name}/trainings")
def list_trainings(project: PathProject, paging: Annotated[Paging, Query()], store: Store) -> Page[Run]:
    """A project's trainings, the newest first."""
    return page_of_runs(store, project, trainings.KIND, paging)


@router.get("/trainings/{run_id}")
def get_training(training: PathTraining, store: Store) -> TrainingRun:
    """Its findings and progress, and at the end the new version's id and scores. Cancel it as any run."""
    with store.db.read() as connection:
        return TrainingRun(**dict(training), findings=trainings.findings_of(connection, training.id))

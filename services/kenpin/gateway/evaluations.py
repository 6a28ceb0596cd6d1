"""Measuring a model against a data set, and scoring a stored evaluation at another threshold."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import Depends, Query
from pydantic import BaseModel, Field

from kenpin.errors import ConflictError, NotFoundError
from kenpin.gateway.runs import page_of_runs, run_of_kind
from kenpin.store import evaluations, runs
from kenpin.store.backend import Backend
from kenpin.store.evaluations import NewEvaluation
from kenpin.store.runs import Run, RunStatus
from kenpin.web.access import Caller, PathProject, Store, api
from kenpin.web.schemas import Page, Paging

if TYPE_CHECKING:
    from kenpin.stats.evaluation.matching import Matching

router = api(tag="Evaluations")

Measure = Literal["precision", "recall", "f1"]
Confidence = Annotated[float, Query(ge=0, le=1, description="The lowest score that counts.", examples=[0.4])]


class ScoreRow(BaseModel):
    tp: int
    fp: int
    fn: int
    precision: float | None
    recall: float | None
    f1: float | None
    intervals: dict[Measure, tuple[float, float] | None] = Field(description="95%, with the photo as the unit.")
    undefined: dict[Measure, str] = Field(description="Why a ratio is null.")
    images: int = Field(description="Those that hold an object or a detection.")
    too_few: bool = Field(description="There are too few images to conclude anything.")


class Confusion(BaseModel):
    truth: str | None
    detected: str | None
    count: int


class Scores(BaseModel):
    confidence: float
    overall: ScoreRow
    classes: dict[str, ScoreRow]
    errors: dict[str, int] = Field(description="By kind.", examples=[{"wrong_label": 2, "miss": 5}])
    ignored: int = Field(description="Detections inside crowd regions and difficult objects.")
    confusion: list[Confusion]


PathEvaluation = Annotated[Run, Depends(run_of_kind(evaluations.KIND))]


@router.post("/projects/{name}/evaluations", status_code=202)
def start_evaluation(project: PathProject, caller: Caller, store: Store, body: NewEvaluation | None = None) -> Run:
    """Start an evaluation. With no body, it is of the project's model, as it is served, on the current test set."""
    with store.db.write() as connection:
        return evaluations.start(connection, project.name, body or NewEvaluation(), caller.id)


@router.get("/projects/{name}/evaluations")
def list_evaluations(project: PathProject, paging: Annotated[Paging, Query()], store: Store) -> Page[Run]:
    """A project's evaluations, the newest first."""
    return page_of_runs(store, project, evaluations.KIND, paging)


@router.get("/evaluations/{run_id}")
def get_evaluation(evaluation: PathEvaluation) -> Run:
    """Its progress, or its verdict and overall figures. `report.json` and `report.html` among its `files` have all."""
    return evaluation


@router.get("/evaluations/{run_id}/scores")
def get_scores(evaluation: PathEvaluation, confidence: Confidence, store: Store) -> Scores:
    """The figures at another threshold. It gives no verdict: a threshold chosen on this data flatters them."""
    return scores_at(store, evaluation, confidence)


@router.delete("/evaluations/{run_id}", status_code=204)
def delete_evaluation(evaluation: PathEvaluation, store: Store) -> None:
    """Delete an evaluation that has ended, and its report."""
    runs.remove(store, evaluation)


def scores_at(backend: Backend, evaluation: Run, confidence: float) -> Scores:
    from kenpin.stats.evaluation.scores import score

    if evaluation.status != RunStatus.DONE:
        raise ConflictError(f"The evaluation is {evaluation.status}, and has no scores.")
    matching = _matching(backend.files.path(runs.file_key(evaluation.id, evaluations.MATCHING)))
    return Scores.model_validate(score(matching, confidence).as_json())


@lru_cache(2)
def _matching(path: Path) -> "Matching":
    from kenpin.stats.evaluation.matching import Matching

    if not path.is_file():
        raise NotFoundError("The evaluation's files are missing from the data folder.")
    return Matching.from_bytes(path.read_bytes())

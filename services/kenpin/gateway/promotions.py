"""Putting a model into service, and taking it out again."""

from typing import Annotated

from fastapi import Depends, Query
from pydantic import Field, StringConstraints

from kenpin.gateway.datasets import Words
from kenpin.gateway.runs import page_of_runs, run_of_kind
from kenpin.store import promotions
from kenpin.store.evaluations import Id
from kenpin.store.promotions import NewPromotion, Switch
from kenpin.store.runs import Run
from kenpin.web.access import Caller, PathProject, Store, api
from kenpin.web.schemas import Body, Page, Paging, Text

router = api(tag="Promotions")

PathPromotion = Annotated[Run, Depends(run_of_kind(promotions.KIND))]


class Promotion(Run):
    switch: Switch | None = Field(description="Null unless the candidate was put into service.")


class Override(Body):
    reason: Annotated[Text, StringConstraints(strip_whitespace=True, min_length=1)] = Field(
        description="It stays on record with your name.", examples=["Oranges are no longer shipped from this site."]
    )


class Rollback(Body):
    switch_id: Id | None = Field(None, description="If given, 409 unless this is what would be undone: safe to repeat.")
    reason: Words = None


@router.post("/projects/{name}/promotions", status_code=202)
def start_promotion(body: NewPromotion, project: PathProject, caller: Caller, store: Store) -> Run:
    """Compare a candidate with the live model on the test set, and put it into service unless it is worse."""
    with store.db.write() as connection:
        return promotions.start(connection, project.name, body, caller.id)


@router.get("/projects/{name}/promotions")
def list_promotions(project: PathProject, paging: Annotated[Paging, Query()], store: Store) -> Page[Run]:
    """A project's promotions, the refused ones too, the newest first."""
    return page_of_runs(store, project, promotions.KIND, paging)


@router.get("/promotions/{run_id}")
def get_promotion(promotion: PathPromotion, store: Store) -> Promotion:
    """Its progress, or its verdict with the paired differences, overall and for each label."""
    with store.db.read() as connection:
        return Promotion(**dict(promotion), switch=promotions.switch_of(connection, promotion.id))


@router.post("/promotions/{run_id}/override")
def override_refusal(body: Override, promotion: PathPromotion, caller: Caller, store: Store) -> Switch:
    """Put a refused candidate into service all the same. 409 if the model, policy or test set has changed since."""
    with store.db.write() as connection:
        return promotions.override(connection, promotion, body.reason, caller.id)


@router.post("/projects/{name}/rollback")
def roll_back(project: PathProject, caller: Caller, store: Store, body: Rollback | None = None) -> Switch:
    """Go back, at once, to the model before the latest promotion, with the thresholds and labels that it had."""
    with store.db.write() as connection:
        return promotions.roll_back(connection, project.name, caller.id, **dict(body or Rollback()))


@router.get("/projects/{name}/switches")
def list_switches(project: PathProject, paging: Annotated[Paging, Query()], store: Store) -> Page[Switch]:
    """Every change of the project's model, with who made it and why, the newest first."""
    with store.db.read() as connection:
        found = promotions.history(connection, project.name, paging.cursor, paging.limit + 1)
    return Page[Switch].of(found, paging.limit, lambda switch: switch.id)

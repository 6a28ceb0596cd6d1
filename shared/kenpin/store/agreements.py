"""Starting a measurement of agreement. It is a run whose parameters are its `Plan`."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import Connection

from kenpin.errors import NotFoundError
from kenpin.store import datasets, labellings, runs
from kenpin.store.evaluations import Id
from kenpin.store.runs import Run
from kenpin.store.signals import Queue

KIND = "agreement"


class NewAgreement(BaseModel):
    """With neither `dataset_ids` nor `labelling_id`, the answers are the review queue's second opinions."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    dataset_ids: list[Id] | None = Field(
        None, min_length=1, max_length=100, description="One set that names its annotators, or a set for each."
    )
    labelling_id: Id | None = Field(None, description="The blind answers to the photos of this labelling.")
    since: datetime | None = Field(None, description="Only second opinions on jobs sent at or after this time.")
    until: datetime | None = Field(None, description="Only second opinions on jobs sent before this time.")
    iou: float | None = Field(None, gt=0, le=1, description="From which objects match. Null: 0.5; cuboids 0.25.")
    shapes: Literal["auto", "boxes", "cuboids"] = Field("auto", description="`auto` compares the true shapes.")
    max_images: int | None = Field(None, ge=2, le=10**9, description="Measure a random sample of this many images.")
    consensus: bool = Field(False, description="Also save the consensus of the sets as a new data set.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.dataset_ids, self.labelling_id, self.since or self.until))) > 1:
            raise ValueError("give data sets, a labelling, or a period of second opinions, and only one of them")
        if self.consensus and not self.dataset_ids:
            raise ValueError("a consensus is made of data sets; reviewers' answers are settled by adjudication")
        return self


class Plan(NewAgreement):
    names: list[str]  # of the data sets or the labelling


def start(connection: Connection, project: str, asked: NewAgreement, author_id: str | None) -> Run:
    dataset_ids = list(dict.fromkeys(asked.dataset_ids or ()))
    names = [datasets.usable(connection, project, each).name for each in dataset_ids]
    if asked.labelling_id:
        labelling = labellings.get(connection, asked.labelling_id)
        if labelling.project != project:
            raise NotFoundError(f"There is no labelling '{asked.labelling_id}'.")
        names = [labelling.name]
    plan = Plan(**asked.model_dump() | {"dataset_ids": dataset_ids or None}, names=names)
    subject = asked.labelling_id or next(iter(dataset_ids), None)
    return runs.start(
        connection, project, Queue.METRICS, KIND, plan, author_id=author_id, subject=subject, is_report=True
    )

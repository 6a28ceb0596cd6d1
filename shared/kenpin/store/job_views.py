"""A job and its results as callers see them."""

import math
from collections import Counter
from datetime import datetime

from pydantic import BaseModel, Field, computed_field

from kenpin.shapes.detections import Detections
from kenpin.stats.routing import Reason
from kenpin.store.tables.jobs import Decider, Status


class Detection(BaseModel):
    label: str = Field(examples=["orange"])
    confidence: float | None = Field(description="The model's score. Null where a person decided.", examples=[0.41])
    box: tuple[float, float, float, float] = Field(
        description="[x1, y1, x2, y2] in pixels of the upright image.", examples=[[326, 120, 512, 301]]
    )


class ModelBuild(BaseModel):
    id: str
    name: str
    sha256: str
    engine: str
    precision: str


class Result(BaseModel):
    """One revision of a job's result."""

    revision: int = Field(description="1 is the model's. A higher one replaces a lower.")
    final: bool = Field(description="False while the job waits for review. An audit can still correct a final result.")
    decided_by: Decider
    author: str | None = Field(description="Who decided, unless the model did.")
    note: str | None
    width: int
    height: int
    detections: list[Detection]
    capped: bool = Field(description="The model reached a detection cap, so its counts may be too low.")
    review_reasons: list[Reason] = Field(description="Why the model's result went to review, if it did.")
    model: ModelBuild
    policy_version: int
    created_at: datetime

    @computed_field(description="Whether a person saw this result.")  # type: ignore[prop-decorator]
    @property
    def reviewed(self) -> bool:
        return self.decided_by != Decider.MODEL

    @computed_field(examples=[{"orange": 1}])  # type: ignore[prop-decorator]
    @property
    def counts(self) -> dict[str, int]:
        return dict(sorted(Counter(detection.label for detection in self.detections).items()))

    def columns(self) -> Detections:
        """The detections as arrays, with NaN for a missing confidence."""
        return Detections.from_records(
            [
                {"label": each.label, "confidence": each.confidence or math.nan, "box": list(each.box)}
                for each in self.detections
            ]
        )


class Job(BaseModel):
    id: str
    status: Status
    project: str = Field(examples=["default"])
    reference: str | None = Field(examples=["PO-1182"])
    source: str | None = Field(examples=["dock-3"])
    filename: str | None
    media_type: str
    expected_counts: dict[str, int] | None
    batch_id: str | None
    labelling: bool = Field(description="Sent only to be labelled for a test set. Only administrators see such jobs.")
    error: str | None = Field(description="Why the job failed.")
    created_at: datetime
    finished_at: datetime | None
    result: Result | None = Field(description="The newest revision. Null before the model answers, and if it failed.")

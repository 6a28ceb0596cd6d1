"""The server's answers. Fields that a newer server adds are kept as attributes."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["queued", "running", "in_review", "done", "failed"]


class Answer(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class Detection(Answer):
    label: str
    confidence: float | None
    box: tuple[float, float, float, float]


class ModelBuild(Answer):
    id: str
    name: str
    sha256: str
    engine: str
    precision: str


class Result(Answer):
    revision: int
    final: bool
    reviewed: bool
    decided_by: str
    author: str | None
    note: str | None
    width: int
    height: int
    detections: list[Detection]
    counts: dict[str, int]
    capped: bool
    review_reasons: list[str]
    model: ModelBuild
    policy_version: int
    created_at: datetime


class Job(Answer):
    id: str
    status: Status
    project: str
    reference: str | None
    source: str | None
    filename: str | None
    media_type: str
    expected_counts: dict[str, int] | None
    batch_id: str | None
    labelling: bool
    error: str | None
    created_at: datetime
    finished_at: datetime | None
    result: Result | None


class Progress(Answer):
    queued: int
    running: int
    in_review: int
    done: int
    failed: int
    refused: int


class Batch(Answer):
    id: str
    status: Literal["open", "processing", "finished"]
    project: str
    name: str | None
    reference: str | None
    source: str | None
    total: int
    progress: Progress
    created_at: datetime
    finished_at: datetime | None


class BatchFile(Answer):
    id: str
    filename: str | None
    sha256: str | None
    status: Status | Literal["refused"]
    job_id: str | None
    error: str | None


class Event(Answer):
    id: str
    type: str
    timestamp: datetime
    project: str
    data: dict[str, Any]
    previous_counts: dict[str, int] | None = None

    @property
    def job(self) -> Job | None:
        """The job as it was, if this is a job's event."""
        return Job.model_validate(self.data) if self.type.startswith("job.") else None

    @property
    def batch(self) -> Batch | None:
        return Batch.model_validate(self.data) if self.type.startswith("batch.") else None


class FeedPage(Answer):
    items: list[Event]
    next_cursor: str
    has_more: bool


class LabelCount(Answer):
    model_count: int
    final_count: int
    provisional_count: int


class CountGroup(Answer):
    key: str | None
    provisional: bool
    images: int
    provisional_images: int
    waiting_images: int
    failed_images: int
    labels: dict[str, LabelCount]
    image: dict[str, Any] | None

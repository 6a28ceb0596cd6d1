"""What the reviewer's API takes and gives."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from kenpin.stats.routing import Label, Reason
from kenpin.store.job_views import Detection
from kenpin.store.tables.reviews import Kind
from kenpin.web.schemas import Body, Text

MAX_OBJECTS = 5000


class DrawnObject(BaseModel):
    """Other fields are ignored, so that a proposal can be sent back as it came."""

    model_config = ConfigDict(allow_inf_nan=False)

    label: Label = Field(examples=["orange"])
    box: tuple[float, float, float, float] = Field(
        description="[x1, y1, x2, y2] in pixels of the upright image.", examples=[[326, 120, 512, 301]]
    )


class Verdict(Body):
    objects: list[DrawnObject] | None = Field(
        None, max_length=MAX_OBJECTS, description="Every object in the image. An empty list says that there is none."
    )
    unusable: bool = Field(False, description="Nobody could tell from this image. Its job fails; objects are ignored.")
    note: Text | None = Field(None, description="For the job's caller, such as why the image is unusable.")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.objects is None and not self.unusable:
            raise ValueError("give `objects` (an empty list if there are none), or `unusable`")
        return self


class Held(Body):
    lease: Text = Field(description="From the claim.")


class Submission(Verdict, Held):
    seconds: float | None = Field(None, ge=0, description="The time taken. Null: the time since the claim.")


class Receipt(BaseModel):
    id: str
    job_id: str
    answer_id: str
    repeated: bool = Field(description="This answer had been stored before.")


class Renewal(BaseModel):
    lease_expires_at: datetime
    lease_seconds: float = Field(description="The time left, for a caller whose clock is off.")


class Proposal(Detection):
    doubtful: bool = Field(description="It scores under `review_below`.")


class Task(Renewal):
    """A claimed review. A blind one has no proposals, near misses, reasons or expected counts."""

    id: str
    job_id: str
    lease: str
    project: str
    kind: Kind
    blind: bool
    reasons: list[Reason] = Field([], description="Why the policy doubts the model, if the kind is `review`.")
    image_url: str = Field(description="Upright. Add `?size=PIXELS` for a smaller copy.")
    width: int
    height: int
    reference: str | None
    source: str | None
    proposals: list[Proposal] = []
    near_misses: list[Detection] = Field([], description="What the model saw where there is no proposal, best first.")
    expected_counts: dict[str, int] | None = None
    labels: list[str] = Field(description="The labels that the answer may use.")
    guidelines: str
    deadline: datetime
    answer: Verdict | None = Field(None, description="The caller's own earlier answer, if they undid it.")

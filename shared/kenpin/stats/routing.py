"""A project's policy, and what it makes of one image's candidates."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from kenpin.shapes.arrays import Floats
from kenpin.shapes.detections import Detections

DOUBT_FLOOR = 0.02
MOST_URGENT = 2
# This share of the reviews goes first, chosen at random. Were the queue served by urgency alone, a backlog would leave
# the least urgent jobs without any answer to estimate their accuracy from.
RANDOM_FIRST = 0.2

Share = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[float, Field(ge=0.001, le=1)]
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


class Reason(StrEnum):
    """Why a result waits for a person."""

    LOW_CONFIDENCE = "low_confidence"
    DOUBT = "doubt"
    COUNT_MISMATCH = "count_mismatch"
    CAPPED = "capped"
    EMPTY = "empty"


class LabelRule(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    confidence: Threshold | None = None
    review_below: Share | None = None


class Policy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    confidence: Threshold | None = Field(None, description="The lowest score reported. Null: the model's default.")
    review_below: Share | None = Field(
        None, description="A detection that scores under this sends its job to review. Null: the model's default."
    )
    per_label: dict[Label, LabelRule] = Field({}, description="Thresholds that differ for single labels.")
    labels: list[Label] | None = Field(None, description="Report only these of the model's labels. Null: all.")
    extra_labels: list[Label] = Field([], description="Labels that the model lacks and reviewers may use.")
    max_doubt: float | None = Field(None, ge=0, description="An image whose doubt is over this goes to review.")
    review_empty: bool = Field(False, description="Send an image to review when nothing is found in it.")
    audit_rate: Share = Field(0.02, description="The share of all jobs that is drawn at random for audit.")
    audit_share: float = Field(0.2, ge=0.01, le=1, description="The share of claims that is reserved for audits.")
    second_opinion_rate: Share = Field(
        0.01, description="The share of all jobs that several reviewers answer blind, if the project has that many."
    )
    second_opinion_reviewers: int = Field(2, ge=2, le=9, description="How many reviewers answer each of those jobs.")
    deadline_hours: float = Field(
        72, gt=0, le=8760, description="After this long the model's answer becomes final, marked unreviewed."
    )
    lease_seconds: int = Field(300, ge=1, le=86_400, description="How long a claim holds unless it is renewed.")
    guidelines: str = Field("", max_length=20_000, description="What reviewers read beside the image.")

    def with_defaults(self, confidence: float, review_below: float) -> Self:
        """This policy with a model's thresholds wherever it sets none."""
        defaults = {"confidence": confidence, "review_below": review_below}
        return self.model_copy(update={name: value for name, value in defaults.items() if getattr(self, name) is None})

    @property
    def lowest_confidence(self) -> float:
        own = [rule.confidence for rule in self.per_label.values()]
        return min((threshold for threshold in (self.confidence, *own) if threshold is not None), default=0.0)

    def thresholds(self, name: Literal["confidence", "review_below"], detections: Detections) -> Floats:
        own = {label: value for label, rule in self.per_label.items() if (value := getattr(rule, name)) is not None}
        general = getattr(self, name)
        return np.array([own.get(label, general) for label in detections.labels], dtype=np.float64)

    def in_scope(self, candidates: Detections) -> Detections:
        if self.labels is None:
            return candidates
        wanted = set(self.labels)
        return candidates[np.array([label in wanted for label in candidates.labels], dtype=bool)]


@dataclass(frozen=True, slots=True)
class Routing:
    detections: Detections
    doubt: float
    capped: bool
    reasons: list[Reason]  # empty when the result is final


def doubt(scores: Floats) -> float:
    """The number of mistakes to expect in an image, were the scores probabilities."""
    counted = scores[scores > DOUBT_FLOOR]
    return float(np.minimum(counted, 1 - counted).sum())


def urgency(reasons: Container[str], image_doubt: float) -> float:
    """From 0 to MOST_URGENT: how far a job overtakes others in the review queue."""
    counts_are_off = Reason.COUNT_MISMATCH in reasons or Reason.CAPPED in reasons
    return counts_are_off + image_doubt / (1 + image_doubt)


def route(
    policy: Policy,
    candidates: Detections,
    cap_score: float | None = None,
    expected_counts: Mapping[str, int] | None = None,
) -> Routing:
    """Apply a policy whose defaults are filled in. `cap_score` is the score at which a cap cut the candidates off."""
    candidates = policy.in_scope(candidates)
    detections = candidates[candidates.scores >= policy.thresholds("confidence", candidates)]
    image_doubt = doubt(candidates.scores)
    capped = cap_score is not None and cap_score >= policy.lowest_confidence
    counts = detections.counts()
    applies = {
        Reason.LOW_CONFIDENCE: (detections.scores < policy.thresholds("review_below", detections)).any(),
        Reason.DOUBT: policy.max_doubt is not None and image_doubt > policy.max_doubt,
        Reason.COUNT_MISMATCH: any(counts.get(label, 0) != n for label, n in (expected_counts or {}).items()),
        Reason.CAPPED: capped,
        Reason.EMPTY: policy.review_empty and not len(detections),
    }
    return Routing(detections, image_doubt, capped, [reason for reason, holds in applies.items() if holds])

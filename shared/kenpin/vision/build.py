"""What produced a result."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Build:
    """A model file and the way it is run. Scores, and so thresholds, belong to one build."""

    name: str
    sha256: str
    family: str
    engine: str
    precision: str
    labels: tuple[str, ...]
    # The family's defaults.
    confidence: float
    review_below: float

"""The jobs that were drawn for audit, as columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kenpin.stats.quality.scoring import Score, Scores


class Drawn(NamedTuple):
    """One job. A score is None until there is an answer to score against."""

    probability: float
    arrival: float
    routed: bool
    urgency: float  # see `routing.urgency`
    final: bool  # a result has been delivered
    by_person: bool  # and a person decided it
    model: Score | None
    delivered: Score | None


class Side:
    """The scores of the model's results, or of the delivered ones."""

    def __init__(self, scores: Sequence[Score | None]) -> None:
        self.answered = np.array([each is not None for each in scores], bool)
        self.scores = table = Scores.of(scores)
        self.totals = np.array([table.per_image(column) for column in (table.tp, table.fp, table.fn, table.miscount)])


class Sample:
    def __init__(self, jobs: Sequence[Drawn]) -> None:
        self.probability = np.array([job.probability for job in jobs], np.float64)
        self.arrival = np.array([job.arrival for job in jobs], np.float64)
        self.routed = np.array([job.routed for job in jobs], bool)
        self.urgency = np.array([job.urgency for job in jobs], np.float64)
        self.final = np.array([job.final for job in jobs], bool)
        self.by_person = np.array([job.by_person for job in jobs], bool)
        self.model = Side([job.model for job in jobs])
        self.delivered = Side([job.delivered for job in jobs])

    def __len__(self) -> int:
        return len(self.probability)

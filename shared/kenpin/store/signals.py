"""What processes tell each other after a commit. A signal only saves waiting: losing one loses no work."""

from collections.abc import AsyncIterator
from enum import StrEnum
from typing import Protocol


class Queue(StrEnum):
    INFERENCE = "inference"
    METRICS = "metrics"
    DELIVERY = "delivery"
    TRAINING = "training"


class Bus(Protocol):
    def ring(self, queue: Queue) -> None:
        """Wake one worker of this queue. It finds out from the database what there is to do."""

    def announce(self, job_id: str) -> None:
        """Tell the requests that wait for this job to look again."""

    def announcements(self) -> AsyncIterator[str]:
        """The ids of the jobs announced from now on."""
        ...

    def is_up(self) -> bool: ...

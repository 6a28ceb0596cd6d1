"""The form in which every measured number is reported."""

from dataclasses import dataclass
from typing import Self

CONFIDENCE_LEVEL = 0.95


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value with its 95% interval. `value` is None exactly when `reason` says why."""

    value: float | None
    interval: tuple[float, float] | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        if (self.value is None) != (self.reason is not None):
            raise ValueError(f"expected either a value or a reason, got {self.value!r} and {self.reason!r}")

    @classmethod
    def undefined(cls, reason: str) -> Self:
        return cls(None, None, reason)

"""How numbers are written for people, in reports and in the terminal alike. Undefined is "-"."""

from collections.abc import Callable

from kenpin.stats.estimate import Estimate

UNDEFINED = "-"


def percent(value: float | None) -> str:
    """Only all reads as 100%, and only none as 0%."""
    if value is None:
        return UNDEFINED
    return f"{min(max(value, 0.001), 0.999) if 0 < value < 1 else value:.1%}"


def points(value: float | None) -> str:
    """A difference of two proportions, in percentage points."""
    return UNDEFINED if value is None else f"{100 * value:+z.1f}"


def decimal(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None else f"{value:z.{digits}f}"


def number(value: int) -> str:
    return f"{value:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def with_interval(estimate: Estimate, write: Callable[[float | None], str] = percent) -> str:
    if estimate.interval is None:
        return write(estimate.value)
    return f"{write(estimate.value)} [{write(estimate.interval[0])}, {write(estimate.interval[1])}]"

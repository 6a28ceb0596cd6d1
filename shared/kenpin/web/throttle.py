"""A limit on failed sign-ins."""

import math
import time
from collections import Counter

from kenpin.errors import BusyError

_WINDOW_SECONDS = 300
_PER_NAME_AND_ADDRESS = 10
_PER_NAME_OR_ADDRESS = 100


class Throttle:
    """An attempt counts from its start until it succeeds, so that many at once cannot slip through."""

    def __init__(self) -> None:
        self._attempts: Counter[tuple[str | None, str | None]] = Counter()
        self._window_end = 0.0

    def begin(self, name: str, address: str) -> None:
        if time.monotonic() > self._window_end:
            self._attempts.clear()
            self._window_end = time.monotonic() + _WINDOW_SECONDS
        limits = _limits(name, address)
        if any(self._attempts[key] >= limit for key, limit in limits.items()):
            wait = math.ceil(self._window_end - time.monotonic())
            raise BusyError("Too many failed sign-ins. Wait a few minutes.", retry_after=wait)
        self._attempts.update(limits.keys())

    def forgive(self, name: str, address: str) -> None:
        self._attempts.subtract(_limits(name, address).keys())


def _limits(name: str, address: str) -> dict[tuple[str | None, str | None], int]:
    limits: dict[tuple[str | None, str | None], int] = {
        (name, address): _PER_NAME_AND_ADDRESS,
        (None, address): _PER_NAME_OR_ADDRESS,
    }
    return limits | {(name, None): _PER_NAME_OR_ADDRESS} if name else limits

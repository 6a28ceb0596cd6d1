"""When a failed delivery is tried again."""

import random
from datetime import timedelta

MOST_TRIES = 58  # which take a little over three days, so that a weekend's outage loses nothing

_LONGEST_SECONDS = 7_200


def pause_after(tries: int, asked_seconds: int = 0) -> timedelta:
    """From one second up to two hours, or what the receiver asked for. Jitter spreads a backlog out."""
    seconds = min(max(1.5 ** (tries - 1), asked_seconds), _LONGEST_SECONDS)
    return timedelta(seconds=seconds * random.uniform(1, 1.2))

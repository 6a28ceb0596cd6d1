"""Ids and times."""

import secrets
import time
from datetime import UTC, datetime


def new_id() -> str:
    """32 hex digits that sort by time of creation and cannot be guessed."""
    return f"{time.time_ns() // 1000:013x}{secrets.randbits(76):019x}"


def first_id_at(moment: datetime) -> str:
    """A text that sorts before every id made from `moment` on, which turns a time range into a range of keys."""
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return f"{min(max(round(seconds * 1e6), 0), 16**13 - 1):013x}"


def time_of(made_id: str) -> datetime:
    return datetime.fromtimestamp(int(made_id[:13], 16) / 1e6, UTC)


def now() -> datetime:
    return datetime.now(UTC)

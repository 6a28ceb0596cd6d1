"""Keeping the running totals that answer a month's counts without reading its jobs."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, insert, select

from kenpin.store.ids import time_of
from kenpin.store.tables.tallies import AMOUNTS, tallies

QUARTER_SECONDS = 900

_INSERT = insert(tallies)
_UNMERGED = select(tallies.c.project, tallies.c.quarter).where(~tallies.c.merged).distinct()
_TAKE = (
    delete(tallies)
    .where(tallies.c.project == bindparam("of"), tallies.c.quarter == bindparam("at"))
    .returning(*tallies.c["source", "has_reference", "label", *AMOUNTS])
)


@dataclass(frozen=True, slots=True)
class Contribution:
    """What one job with a result adds to the totals."""

    job_id: str
    project: str
    source: str | None
    reference: str | None
    model_counts: Counter[str]
    counts: Counter[str]
    final: bool

    def amounts(self) -> dict[str | None, tuple[int, ...]]:
        """`AMOUNTS` for the image, under None, and for each label that the model or the newest result has."""
        provisional = int(not self.final)
        amounts: dict[str | None, tuple[int, ...]] = {None: (1, provisional, 0, 0, 0)}
        for label in self.model_counts | self.counts:
            amounts[label] = 0, 0, self.model_counts[label], self.counts[label], provisional * self.counts[label]
        return amounts


def quarter_of(moment: datetime) -> int:
    return int(moment.timestamp() // QUARTER_SECONDS)


def add(connection: Connection, job: Contribution, sign: int = 1) -> None:
    place = {"project": job.project, "quarter": quarter_of(time_of(job.job_id)), "source": job.source, "merged": False}
    place["has_reference"] = job.reference is not None
    rows = [
        place | {"label": label} | {name: sign * amount for name, amount in zip(AMOUNTS, amounts, strict=True)}
        for label, amounts in job.amounts().items()
    ]
    connection.execute(_INSERT, rows)


def unmerged(connection: Connection, before: datetime, limit: int) -> list[tuple[str, int]]:
    """Projects and quarters of an hour that `merge` can shorten."""
    found = connection.execute(_UNMERGED.where(tallies.c.quarter < quarter_of(before)).limit(limit))
    return [(project, quarter) for project, quarter in found]


def merge(connection: Connection, project: str, quarter: int) -> None:
    """Replace a quarter's rows by one for each source and label. No total changes."""
    totals: dict[tuple[str | None, bool, str | None], Counter[str]] = {}
    for source, has_reference, label, *amounts in connection.execute(_TAKE, {"of": project, "at": quarter}).all():
        totals.setdefault((source, has_reference, label), Counter()).update(dict(zip(AMOUNTS, amounts, strict=True)))
    rows = [
        {"project": project, "quarter": quarter, "merged": True}
        | {"source": source, "has_reference": has_reference, "label": label, **total}
        for (source, has_reference, label), total in totals.items()
        if any(total.values())
    ]
    if rows:
        connection.execute(_INSERT, rows)

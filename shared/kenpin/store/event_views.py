"""Events as callers see them, alike in the feed and in a webhook."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy import Connection, Row

from kenpin.store import jobs
from kenpin.store.batches import Batch
from kenpin.store.ids import time_of
from kenpin.store.job_views import Job
from kenpin.store.tables.events import Kind
from kenpin.store.tables.jobs import Status
from kenpin.store.tables.jobs import jobs as job_table


class _Envelope(BaseModel):
    id: str = Field(description="The same in every delivery and in the feed. Use it to drop duplicates.")
    timestamp: datetime = Field(description="When it happened.")
    project: str = Field(examples=["default"])


class JobEvent(_Envelope):
    """A job has a result, or has failed."""

    type: Literal[Kind.PROVISIONAL, Kind.FINAL, Kind.CORRECTION, Kind.FAILURE]
    data: Job = Field(description="The job as it was at that moment.")
    previous_counts: dict[str, int] | None = Field(
        None, description="In a correction, the final counts that it replaces.", examples=[{"orange": 2}]
    )


class BatchEvent(_Envelope):
    """Every job of a batch is done or has failed."""

    type: Literal[Kind.BATCH_FINISHED]
    data: Batch


class OtherEvent(_Envelope):
    """A report is ready, an alert was raised, or an administrator tests a webhook."""

    type: Literal[Kind.REPORT_FINISHED, Kind.ALERT, Kind.TEST]
    data: dict[str, Any] = Field(description="The report, the alert or the webhook, with its `id`.")


Event = Annotated[JobEvent | BatchEvent | OtherEvent, Field(discriminator="type")]

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


def views(connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]]) -> list[Event]:
    """The events in these rows, but for those whose job has just been deleted."""
    ids = {row.job_id for row in rows if row.job_id}
    found = {job.id: job for job in jobs.newest_first(connection, [job_table.c.id.in_(ids)], len(ids))} if ids else {}
    events = []
    for row in rows:
        event = {"id": row.id, "type": row.kind, "timestamp": time_of(row.id), "project": row.project, "data": row.data}
        if row.job_id in found:
            event["data"] = _as_it_was(connection, found[row.job_id], row)
            event["previous_counts"] = row.data.get("previous_counts")
        elif row.job_id:
            continue
        events.append(_EVENT.validate_python(event))
    return events


def _as_it_was(connection: Connection, job: Job, event: Row[*tuple[Any, ...]]) -> Job:
    result = job.result
    if event.kind == Kind.FAILURE:
        result = None
    elif result is None or result.revision != event.revision:
        result = next((each for each in jobs.history(connection, job.id) if each.revision == event.revision), None)
    state: dict[str, Any]
    if event.kind == Kind.FAILURE:
        failed_at = datetime.fromisoformat(event.data["finished_at"])
        state = {"status": Status.FAILED, "error": event.data["error"], "finished_at": failed_at}
    elif result and result.final:
        state = {"status": Status.DONE, "error": None, "finished_at": result.created_at}
    else:
        state = {"status": Status.IN_REVIEW, "error": None, "finished_at": None}
    return job.model_copy(update=state | {"result": result})

"""The pages that list jobs and show one with its history."""

from datetime import date, datetime, time, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import Query, Request
from fastapi.responses import HTMLResponse
from pydantic import Field

from kenpin.gateway.filters import Filters
from kenpin.gateway.jobs import JobQuery, PathJob, list_jobs
from kenpin.store import batches, jobs, projects
from kenpin.store.tables.core import Role
from kenpin.store.tables.jobs import Status
from kenpin.web.access import Caller, PageProject, Store, pages
from kenpin.web.frame import render
from kenpin.web.schemas import Text

router = pages(Role.CLIENT)

_JOBS_SHOWN, _REFUSALS_SHOWN = 24, 100


class JobsPageQuery(Filters):
    project: str | None = None
    status: Status | None = None
    label: Text | None = None
    reference: Text | None = None
    source: Text | None = None
    batch_id: Text | None = None
    first_day: date | None = Field(None, alias="from")
    last_day: date | None = Field(None, alias="to", lt=date.max)
    cursor: Text | None = None


@router.get("/jobs")
def jobs_page(
    request: Request, project: PageProject, query: Annotated[JobsPageQuery, Query()], caller: Caller, store: Store
) -> HTMLResponse:
    zone = ZoneInfo(project.time_zone)
    wanted = JobQuery(
        **query.model_dump(include={"status", "reference", "source", "batch_id", "cursor"}),
        project=project.name,
        label=query.spelt(query.label, project),
        since=query.first_day and datetime.combine(query.first_day, time(), zone),
        until=query.last_day and datetime.combine(query.last_day + timedelta(days=1), time(), zone),
        limit=_JOBS_SHOWN,
    )
    batch, refused = None, []
    if query.batch_id:
        with store.db.read() as connection:
            batch = batches.get(connection, query.batch_id)
            caller.require(batch.project)
            refused = batches.files(connection, batch.id, "refused", "", _REFUSALS_SHOWN)
    chosen = query.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"project", "cursor"})
    page = list_jobs(wanted, caller, store)
    return render(request, "jobs.html", page=page, chosen=chosen, statuses=list(Status), batch=batch, refused=refused)


@router.get("/jobs/{job_id}")
def job_page(request: Request, job: PathJob, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        project, history = projects.get(connection, job.project), jobs.history(connection, job.id)
    results = [result.model_dump(mode="json", include={"width", "height", "detections"}) for result in history]
    return render(request, "job.html", project=project, job=job, history=history, results=results)

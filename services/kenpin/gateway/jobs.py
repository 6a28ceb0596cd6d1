"""Sending photos and reading their results."""

import asyncio
from functools import partial
from typing import Annotated, Literal

from fastapi import Depends, Form, Header, Query, Request, Response, UploadFile
from pydantic import Field, TypeAdapter, ValidationError

from kenpin.errors import KenpinError, NotFoundError
from kenpin.gateway.waiting import Waiters
from kenpin.stats.routing import Label
from kenpin.store import candidates, intake, jobs
from kenpin.store.intake import Order
from kenpin.store.job_views import Detection, Job, Result
from kenpin.store.jobs import JobFilter
from kenpin.store.tables.core import Role
from kenpin.store.tables.jobs import Status
from kenpin.store.tables.jobs import jobs as job_table
from kenpin.web.access import Caller, Store, api
from kenpin.web.schemas import Body, Page, Paging, Text

router = api(Role.CLIENT, tag="Jobs", max_bytes=lambda settings: settings.max_image_bytes)

Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for the result before answering.")]

_COUNTS = TypeAdapter(dict[Label, Annotated[int, Field(ge=0, le=1_000_000, strict=True)]])


class JobForm(Body):
    image: UploadFile = Field(description="The photo.")
    project: Text | None = Field(None, description="Default: `default`, or the project that the key is limited to.")
    reference: Text | None = Field(None, description="Your own id for what is shown.", examples=["PO-1182"])
    source: Text | None = Field(None, description="The camera or site.", examples=["dock-3"])
    expected_counts: str | None = Field(
        None, description="JSON. The job goes to review if a label's count differs.", examples=['{"orange": 6}']
    )


class JobQuery(JobFilter, Paging):
    pass


@router.post(
    "/jobs", status_code=202, responses={200: {"model": Job, "description": "With `wait`: a result, or a failure."}}
)
async def submit_job(
    request: Request,
    response: Response,
    form: Annotated[JobForm, Form(media_type="multipart/form-data")],
    caller: Caller,
    store: Store,
    wait: Wait = 0,
    idempotency_key: Annotated[Text | None, Header(description="A repeated key gives the first job again.")] = None,
) -> Job:
    """Send a photo. The answer comes once it is stored durably or, with `wait`, as soon as the model has answered."""
    order = Order(
        project=form.project or caller.home_project,
        reference=form.reference or None,
        source=form.source or None,
        expected_counts=_expected_counts(form.expected_counts),
        filename=form.image.filename or None,
        idempotency_key=idempotency_key or None,
    )
    caller.require(order.project)
    job_id, is_new = await asyncio.to_thread(intake.accept, store, await form.image.read(), order)
    waiters: Waiters = request.app.state.waiters
    read = partial(visible_job, job_id, caller, store)
    job = await waiters.wait(job_id, read, _is_answered, wait, is_new=is_new and wait > 0)
    response.status_code = 200 if wait and _is_answered(job) else 202
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return job


@router.get("/jobs")
def list_jobs(query: Annotated[JobQuery, Query()], caller: Caller, store: Store) -> Page[Job]:
    """Jobs, the newest first. Photos that were sent only to be labelled are listed only by their `batch_id`."""
    conditions = query.conditions()
    if query.batch_id is None or caller.role != Role.ADMIN:
        conditions.append(~job_table.c.labelling)
    if query.project is not None:
        caller.require(query.project)
    elif caller.projects is not None:
        conditions.append(job_table.c.project.in_(caller.projects))
    if query.cursor:
        conditions.append(job_table.c.id < query.cursor)
    with store.db.read() as connection:
        return Page[Job].of(jobs.newest_first(connection, conditions, query.limit + 1), query.limit, lambda job: job.id)


@router.get("/jobs/{job_id}")
async def get_job(
    request: Request,
    job_id: str,
    caller: Caller,
    store: Store,
    wait: Wait = 0,
    until: Annotated[Literal["first", "final"], Query(description="The result to wait for.")] = "first",
) -> Job:
    """A job, with its newest revision as `result`."""
    waiters: Waiters = request.app.state.waiters
    read = partial(visible_job, job_id, caller, store)
    return await waiters.wait(job_id, read, _is_answered if until == "first" else _is_settled, wait)


async def visible_job(job_id: str, caller: Caller, store: Store) -> Job:
    job = await store.db.look_up(lambda connection: jobs.get(connection, job_id))
    caller.require(job.project)
    if job.labelling and caller.role != Role.ADMIN:
        raise NotFoundError(f"There is no job '{job_id}'.")
    return job


PathJob = Annotated[Job, Depends(visible_job)]


@router.get("/jobs/{job_id}/revisions")
def list_revisions(job: PathJob, store: Store) -> Page[Result]:
    """Every result that the job has had, the model's first."""
    with store.db.read() as connection:
        return Page[Result](items=jobs.history(connection, job.id))


@router.get("/jobs/{job_id}/candidates")
def list_candidates(job: PathJob, store: Store) -> Page[Detection]:
    """All that the model saw, down to a score of 0.02, whatever the policy reported."""
    with store.db.read() as connection:
        seen = candidates.of_job(connection, job.id)
    if seen is None:
        raise NotFoundError(f"Job '{job.id}' is {job.status} and has no result.")
    return Page[Detection].model_validate({"items": seen.records()})


def _expected_counts(text: str | None) -> dict[str, int] | None:
    try:
        return _COUNTS.validate_json(text) if text else None
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise KenpinError(f'expected_counts must be JSON of whole counts, such as {{"orange": 6}}. {cause}.') from error


def _is_answered(job: Job) -> bool:
    return job.status not in (Status.QUEUED, Status.RUNNING)


def _is_settled(job: Job) -> bool:
    return job.status in (Status.DONE, Status.FAILED)

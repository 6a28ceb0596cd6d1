"""Deleting one job."""

import structlog

from kenpin.gateway.jobs import PathJob
from kenpin.store import deletion
from kenpin.web.access import Caller, Store, api

router = api(tag="Jobs")

log = structlog.get_logger(__name__)


@router.delete("/jobs/{job_id}", status_code=204)
def delete_job(job: PathJob, caller: Caller, store: Store) -> None:
    """Delete a job for good, with its photo, results, reviews and events. It leaves the counts and its batch.

    Refused with 409 if its photo is in a frozen test set, or if an unfinished run needs it.
    """
    deletion.delete_job(store, job.id)
    log.info("job deleted", job_id=job.id, project=job.project, by=caller.name)

"""Liveness and readiness."""

from typing import Literal

from fastapi import Response
from pydantic import BaseModel, Field

from kenpin.store.readiness import look
from kenpin.store.signals import Queue
from kenpin.web.access import Store, public

router = public(tags=["Health"])

State = Literal["up", "down"]


class Health(BaseModel):
    status: State
    checks: dict[str, State] = Field({}, description="What a job needs: database, storage, queue and inference.")
    workers: dict[str, State] = Field({}, description="Each kind of worker. Only inference counts for `status`.")


@router.get("/healthz")
async def liveness() -> Health:
    """The process answers."""
    return Health(status="up")


@router.get("/readyz", responses={503: {"model": Health, "description": "Something that a job needs is down."}})
def readiness(response: Response, store: Store) -> Health:
    """All that a job needs works."""
    found = look(store)
    response.status_code = 200 if found.is_ready else 503
    return Health(
        status=_state(found.is_ready),
        checks={name: _state(fault is None) for name, fault in found.faults.items()},
        workers={queue: _state(queue in found.workers) for queue in Queue},
    )


def _state(is_up: bool) -> State:
    return "up" if is_up else "down"

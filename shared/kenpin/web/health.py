"""Liveness and readiness."""

from typing import Literal

from fastapi import Response
from pydantic import BaseModel
from sqlalchemy.exc import SQLAlchemyError

from kenpin.store import leases
from kenpin.store.signals import Queue
from kenpin.web.access import Store, public

router = public(tags=["Health"])

State = Literal["up", "down"]


class Health(BaseModel):
    status: State
    checks: dict[str, State] = {}


@router.get("/healthz")
async def liveness() -> Health:
    """The process answers."""
    return Health(status="up")


@router.get("/readyz", responses={503: {"model": Health, "description": "Something that a job needs is down."}})
def readiness(response: Response, store: Store) -> Health:
    """A photo sent now would be answered."""
    try:
        with store.db.read() as connection:
            workers = leases.living_workers(connection)
    except SQLAlchemyError:
        workers = None
    checks = {
        "database": workers is not None,
        "storage": store.files.is_writable(),
        "queue": store.db.bus is not None and store.db.bus.is_up(),
        "inference": Queue.INFERENCE in (workers or {}),
    }
    ready = all(checks.values())
    response.status_code = 200 if ready else 503
    return Health(status=_state(ready), checks={name: _state(passed) for name, passed in checks.items()})


def _state(is_up: bool) -> State:
    return "up" if is_up else "down"

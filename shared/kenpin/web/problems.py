"""Every error as an RFC 9457 problem, or as a page where a page was asked for."""

from collections.abc import Mapping
from http import HTTPStatus

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from sqlalchemy.exc import DataError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from kenpin.errors import (
    BusyError,
    ConflictError,
    ForbiddenError,
    KenpinError,
    LimitError,
    NotFoundError,
    StorageError,
    StorageFullError,
)
from kenpin.store.files import NO_ROOM
from kenpin.web.frame import render

MEDIA_TYPE = "application/problem+json"

_STATUSES = {ForbiddenError: 403, NotFoundError: 404, ConflictError: 409, LimitError: 413, BusyError: 429}
_FAULTS_SHOWN = 5

log = structlog.get_logger(__name__)


class Problem(BaseModel):
    type: str = Field("about:blank", description="Always `about:blank`: the status tells the kind of error.")
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    detail: str = Field(description="The cause, in words.", examples=["There is no project 'dock'."])


def answer_errors(app: FastAPI) -> None:
    expected = (KenpinError, HTTPException, RequestValidationError, ClientDisconnect, DataError, UnicodeEncodeError)
    for kind in (*expected, OSError, OperationalError, PoolTimeoutError, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    status, detail, headers = _describe(error)
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail.encode(errors="replace").decode())
    if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/v1/"):
        return render(request, "problem.html", status_code=status, problem=problem)
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


def _describe(error: Exception) -> tuple[int, str, Mapping[str, str] | None]:
    match error:
        case KenpinError():
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422)
            return status, str(error), {"Retry-After": str(error.retry_after)} if isinstance(error, BusyError) else None
        case HTTPException(__cause__=OSError() as cause):  # FastAPI blames the caller if it cannot spool.
            return _describe(cause)
        case HTTPException():
            return error.status_code, error.detail, error.headers
        case RequestValidationError():
            faults = error.errors()[:_FAULTS_SHOWN]
            places = [".".join(map(str, fault["loc"][1:] or fault["loc"])) for fault in faults]
            return 422, "; ".join(f"{place}: {fault['msg']}" for place, fault in zip(places, faults, strict=True)), None
        case ClientDisconnect():
            return 400, "The request was cut off.", None
        case DataError() | UnicodeEncodeError():
            return 422, "A value cannot be stored: it has a NUL or a broken character, or is out of range.", None
        case _ if _is_out_of_room(error):
            log.warning("disk full", error=str(error))
            return (
                507,
                "The server has too little free disk to store this. Its operator must make room.",
                {"Retry-After": "30"},
            )
        case StorageError():
            log.warning("storage unavailable", error=str(error))
            return 503, "The file storage does not answer. Try again shortly.", {"Retry-After": "2"}
        case OSError():
            log.error("request failed", exc_info=error)
        case OperationalError() | PoolTimeoutError():
            log.warning("database unavailable", error=str(error))
            return 503, "The database does not answer. Try again shortly.", {"Retry-After": "2"}
    request_id = structlog.contextvars.get_contextvars().get("request_id")
    return 500, f"Kenpin met an error of its own. The server's log has the details, under request {request_id}.", None


def _is_out_of_room(error: Exception) -> bool:
    if isinstance(error, OperationalError):
        return (
            getattr(error.orig, "sqlite_errorname", None) == "SQLITE_FULL"
            or getattr(error.orig, "sqlstate", None) == "53100"
        )
    return isinstance(error, StorageFullError) or (isinstance(error, OSError) and error.errno in NO_ROOM)

"""The OpenAPI description: what FastAPI derives, completed with access, errors and webhooks."""

import pkgutil
from functools import cache
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.routing import iter_route_contexts

from kenpin.gateway.reference import Reference, example_of
from kenpin.store.tables.core import Role
from kenpin.web.access import Access, Router, pages
from kenpin.web.app import routers_of
from kenpin.web.frame import render
from kenpin.web.problems import MEDIA_TYPE, Problem

router = Router(Access(frozenset({Role.ADMIN, Role.CLIENT})), include_in_schema=False)
reference_pages = pages(Role.CLIENT)

Json = dict[str, Any]

_INTRODUCTION = """\
Send a key as `Authorization: Bearer KEY`. Ids are strings and times are UTC. A box is `[x1, y1, x2, y2]` in pixels \
of the upright image. A list comes in pages: send its `next_cursor` as `cursor` for the next. An error is an RFC 9457 \
problem, whose `detail` names the cause."""

_ERRORS = {
    400: ("BadRequest", "The body cannot be parsed, or was cut off."),
    401: ("Unauthorized", "The key is missing, unknown or revoked."),
    403: ("Forbidden", "The key has another role, or is limited to other projects."),
    404: ("NotFound", "What the call names does not exist."),
    409: ("Conflict", "The call does not fit the present state."),
    413: ("TooLarge", "The input is past a limit, which `detail` names."),
    422: ("Unusable", "A field or a file cannot be used."),
    429: ("Busy", "Too much is waiting. Repeat the call after `Retry-After` seconds."),
    503: ("Unavailable", "The database or the storage does not answer. Repeat the call after `Retry-After` seconds."),
    507: ("StorageFull", "The server has too little free disk."),
}
_OF_CHANGES_ONLY = (400, 429, 507)
_SIGNATURE_HEADERS = {
    "webhook-id": "The event's id, the same in every attempt.",
    "webhook-timestamp": "When this attempt was made, in seconds since 1970.",
    "webhook-signature": "Standard Webhooks signatures, between spaces. There are two while a secret is rotated.",
}


@router.get("/openapi.json")
def openapi_description(request: Request) -> JSONResponse:
    return JSONResponse(describe(request.app))


@reference_pages.get("/docs")
def reference_page(request: Request) -> HTMLResponse:
    return render(request, "reference.html", reference=Reference(describe(request.app), str(request.base_url)))


@cache
def describe(app: FastAPI) -> Json:
    """With the services that `app.state.served_elsewhere` names, since a proxy gives all of them one address."""
    others = APIRouter(generate_unique_id_function=app.router.generate_unique_id_function)
    for name in getattr(app.state, "served_elsewhere", ()):
        for each in routers_of(pkgutil.resolve_name(name).package):
            others.include_router(each)
    routes = [*app.routes, *others.routes]
    document = get_openapi(title=app.title, version=app.version, description=_INTRODUCTION, routes=routes)
    components = document["components"]
    schemas = components["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    schemas["Problem"] = Problem.model_json_schema()
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer", "description": "An API key."}}
    components["responses"] = {name: _error(status, meaning) for status, (name, meaning) in _ERRORS.items()}
    for route in iter_route_contexts(routes):
        for method, operation in document["paths"].get(route.path_format, {}).items():
            if method.upper() in (route.methods or ()) and route.include_in_schema:
                _complete(operation, method, route.original_route.access, schemas)  # type: ignore[attr-defined]
    document["webhooks"] = {"event": {"post": _delivery(schemas["FeedPage"]["properties"]["items"]["items"])}}
    return document


def _complete(operation: Json, method: str, access: Access, schemas: Json) -> None:
    operation["summary"] = operation["summary"].capitalize()
    operation["security"] = [] if access.roles is None else [{"key": []}]
    answers = operation["responses"]
    if access.roles is not None:
        operation["x-roles"] = sorted(access.roles)
        answers.pop("422", None)
        for status, (name, _) in _ERRORS.items():
            if method != "get" or status not in _OF_CHANGES_ONLY:
                answers.setdefault(str(status), {"$ref": f"#/components/responses/{name}"})
    for status, answer in answers.items():
        if status.startswith("2") and (content := answer.get("content", {}).get("application/json")):
            content.setdefault("example", example_of(content.get("schema", {}), schemas))


def _error(status: int, meaning: str) -> Json:
    example = Problem(title=HTTPStatus(status).phrase, status=status, detail=meaning).model_dump()
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}, "example": example}}
    wait = {"Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}}
    return {"description": meaning, "content": content} | ({"headers": wait} if status in (429, 503, 507) else {})


def _delivery(event: Json) -> Json:
    return {
        "operationId": "receive_event",
        "summary": "Receive an event",
        "description": "What Kenpin sends to a webhook. An event may come more than once, and out of order.",
        "tags": ["Webhooks"],
        "parameters": [
            {"name": name, "in": "header", "required": True, "description": meaning, "schema": {"type": "string"}}
            for name, meaning in _SIGNATURE_HEADERS.items()
        ],
        "requestBody": {"required": True, "content": {"application/json": {"schema": event}}},
        "responses": {"2XX": {"description": "Delivered. After any other answer, the event is sent again."}},
    }

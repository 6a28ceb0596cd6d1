"""The HTTP app of one or more services."""

import pkgutil
import re
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version

import structlog
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kenpin.store.backend import Backend
from kenpin.store.ids import new_id
from kenpin.web.access import Router
from kenpin.web.draining import notice_stop_signals
from kenpin.web.frame import Frame
from kenpin.web.problems import answer_errors
from kenpin.web.throttle import Throttle

_DEFAULT_HEADERS = {
    b"content-security-policy": (
        b"default-src 'self'; img-src 'self' blob: data:; object-src 'none'; base-uri 'none'; "
        b"form-action 'self'; frame-ancestors 'none'"
    ),
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    b"cache-control": b"private, no-cache",
}
_REQUEST_ID = re.compile(rb"[\w.:-]{1,100}")


@dataclass(frozen=True)
class Service:
    """A package whose modules hold routers, beside `templates/`, `static/` and `locale/`."""

    package: str
    background: Callable[[FastAPI], AbstractAsyncContextManager[None]]


def create_app(backend: Backend, services: Sequence[Service]) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        notice_stop_signals()
        async with AsyncExitStack() as running:
            for service in services:
                await running.enter_async_context(service.background(app))
            yield

    packages = [*(service.package for service in services), "kenpin.web"]
    app = FastAPI(
        title="Kenpin",
        version=version("kenpin"),
        lifespan=lifespan,
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.backend, app.state.frame, app.state.throttle = backend, Frame(packages), Throttle()
    for package in packages:
        for router in routers_of(package):
            app.include_router(router)
    for package in packages:
        app.mount(f"/static/{package.removeprefix('kenpin.')}", StaticFiles(packages=[(package, "static")]))
    answer_errors(app)
    app.add_middleware(DefaultHeaders)
    return app


def routers_of(package: str) -> Iterator[Router]:
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        yield from (value for value in vars(import_module(module.name)).values() if isinstance(value, Router))


class DefaultHeaders:
    """Also gives each request an id, the caller's if it has one, for the answer and for every log line."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        offered = next((value for name, value in scope.get("headers", ()) if name == b"x-request-id"), b"")
        request_id = offered if _REQUEST_ID.fullmatch(offered) else new_id().encode()
        if scope["type"] == "http":
            structlog.contextvars.bind_contextvars(request_id=request_id.decode())

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                given = dict(message["headers"])
                message["headers"] = [*message["headers"], *(h for h in _DEFAULT_HEADERS.items() if h[0] not in given)]
                message["headers"].append((b"x-request-id", request_id))
            await send(message)

        await self._app(scope, receive, send_with_headers)

"""Routers that check who is calling, and how much is being sent, before any of the body is read."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import Message

from kenpin.errors import ForbiddenError
from kenpin.settings import Settings
from kenpin.store import accounts, projects, sign_ins
from kenpin.store.accounts import Account
from kenpin.store.backend import Backend
from kenpin.store.projects import Project
from kenpin.store.tables.core import Role

COOKIE = "kenpin_sign_in"
# Another site's page cannot add a header to a request, so this one proves that ours sent it.
PAGE_HEADER = "X-Kenpin-Page"

_FORM_ALLOWANCE = 100_000  # for the fields and boundaries around an upload


@dataclass(frozen=True)
class Access:
    roles: frozenset[Role] | None  # None lets anybody in
    all_projects: bool = False
    is_page: bool = False
    max_bytes: Callable[[Settings], int] = lambda _: 2_000_000


class GuardedRoute(APIRoute):
    access: ClassVar[Access]

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler, access = super().get_route_handler(), self.access

        async def guarded(request: Request) -> Response:
            backend: Backend = request.app.state.backend
            if access.roles is not None:
                caller = await _identify(request, backend)
                if caller is None:
                    return _ask_to_sign_in(request, access)
                request.state.caller = caller
                _authorise(caller, access.roles, access.all_projects)
            return await handler(_limited(request, access.max_bytes(backend.settings)))

        return guarded


class Router(APIRouter):
    """The only kind of router that the app mounts, so no route can be left unguarded by mistake."""

    def __init__(self, access: Access, **options: Any) -> None:
        super().__init__(route_class=type("Route", (GuardedRoute,), {"access": access}), **options)


def api(
    *roles: Role, tag: str, all_projects: bool = False, max_bytes: Callable[[Settings], int] = Access.max_bytes
) -> Router:
    """Calls under /v1 for administrators and these roles. `all_projects` shuts out those limited to some."""
    access = Access(frozenset({Role.ADMIN, *roles}), all_projects, max_bytes=max_bytes)
    return Router(access, prefix="/v1", tags=[tag])


def pages(*roles: Role, all_projects: bool = False) -> Router:
    """Pages for administrators and these roles. Pages only read: their scripts change things through the API."""
    access = Access(frozenset({Role.ADMIN, *roles}), all_projects, is_page=True)
    return Router(access, include_in_schema=False, default_response_class=HTMLResponse)


def public(**options: Any) -> Router:
    return Router(Access(roles=None, max_bytes=lambda _: 10_000), **options)


def require_own_page(request: Request) -> None:
    if PAGE_HEADER not in request.headers:
        raise ForbiddenError(f"A change made with a sign-in cookie needs the {PAGE_HEADER} header. Programs use a key.")


async def _identify(request: Request, backend: Backend) -> Account | None:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return await backend.db.look_up(lambda connection: accounts.by_key(connection, key.strip()))
    if token := request.cookies.get(COOKIE):
        if request.method not in ("GET", "HEAD"):
            require_own_page(request)
        return await backend.db.look_up(lambda connection: sign_ins.holder(connection, token, "cookie"))
    return None


def _ask_to_sign_in(request: Request, access: Access) -> Response:
    if access.is_page and "authorization" not in request.headers:
        wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
        return RedirectResponse(f"/sign-in?{urlencode({'next': wanted})}", 303)
    detail = "This needs a valid key, sent as 'Authorization: Bearer KEY', or a signed-in user."
    raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _authorise(caller: Account, roles: frozenset[Role], all_projects: bool) -> None:
    if caller.role not in roles:
        raise ForbiddenError(f"This needs the role {' or '.join(sorted(roles))}; '{caller.name}' is a {caller.role}.")
    if all_projects and caller.projects is not None:
        raise ForbiddenError(f"This concerns every project, and '{caller.name}' is limited to some.")


def _limited(request: Request, max_bytes: int) -> Request:
    """The request, with a body that is refused as soon as it is known to be too long."""

    def check(length: int) -> None:
        if length > max_bytes + _FORM_ALLOWANCE:
            raise HTTPException(413, f"The request is too large; the limit is {max_bytes / 1e6:g} MB.")

    check(int(request.headers.get("content-length", 0)))
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    return Request(request.scope, receive)


async def _caller(request: Request) -> Account:
    caller: Account = request.state.caller
    return caller


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


Caller = Annotated[Account, Depends(_caller)]
Store = Annotated[Backend, Depends(_backend)]


def _project_in_path(name: str, caller: Caller, store: Store) -> Project:
    caller.require(name)
    with store.db.read() as connection:
        return projects.get(connection, name)


def _project_of_page(request: Request, caller: Caller, store: Store, project: str | None = None) -> Project:
    chosen = _project_in_path(project or caller.home_project, caller, store)
    with store.db.read() as connection:
        request.state.project_choices = caller.projects or projects.names(connection)
    request.state.project = chosen
    return chosen


# The project of `/v1/projects/{name}/…`, and that of a page's `?project=`, if the caller may use it.
PathProject = Annotated[Project, Depends(_project_in_path)]
PageProject = Annotated[Project, Depends(_project_of_page)]

"""Signing in and out, and one's own password."""

from threading import Semaphore

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import Field
from starlette.exceptions import HTTPException

from kenpin.errors import ForbiddenError
from kenpin.store import accounts, sign_ins
from kenpin.store.accounts import Account
from kenpin.store.backend import Backend
from kenpin.store.tables.core import Role
from kenpin.web.access import COOKIE, Caller, Store, api, pages, public, require_own_page
from kenpin.web.frame import render
from kenpin.web.schemas import Body, Text
from kenpin.web.throttle import Throttle

door = public(include_in_schema=False)
account_api = api(*Role, tag="Access")
account_pages = pages(*Role)

_hashing = Semaphore(2)  # Each password hash takes 64 MB.


class Credentials(Body):
    """A name with its password or, with no name, a key or a link's token."""

    name: Text = ""
    secret: Text


class NewPassword(Body):
    password: Text = Field(min_length=sign_ins.MIN_PASSWORD_LENGTH)


@door.get("/sign-in")
def sign_in_page(request: Request) -> HTMLResponse:
    return render(request, "sign_in.html")


@door.post("/sign-in")
async def sign_in(credentials: Credentials, request: Request, response: Response, store: Store) -> dict[str, bool]:
    require_own_page(request)
    throttle: Throttle = request.app.state.throttle
    attempt = credentials.name.strip(), request.client.host if request.client else ""
    throttle.begin(*attempt)
    account = await run_in_threadpool(_recognise, store, credentials.name.strip(), credentials.secret)
    if account is None:
        raise HTTPException(401, "That name and password, key or link is not valid.")
    throttle.forgive(*attempt)
    return {"needs_password": await run_in_threadpool(_admit, store, account, request, response)}


@door.post("/sign-out", status_code=204)
def sign_out(request: Request, response: Response, store: Store) -> None:
    require_own_page(request)
    with store.db.write() as connection:
        sign_ins.withdraw(connection, request.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE)


@account_api.get("/me")
async def who_am_i(caller: Caller) -> Account:
    """The person or key that is calling."""
    return caller


@account_api.put("/me/password", status_code=204)
def set_my_password(body: NewPassword, request: Request, response: Response, caller: Caller, store: Store) -> None:
    """Set one's own password. Every other browser is signed out."""
    if not caller.is_person:
        raise ForbiddenError("A key has no password.")
    with _hashing:
        password_hash = sign_ins.hash_password(body.password)
    with store.db.write() as connection:
        sign_ins.set_password(connection, caller, password_hash)
    if COOKIE in request.cookies:
        _admit(store, caller, request, response)


@account_pages.get("/account")
def account_page(request: Request) -> HTMLResponse:
    return render(request, "account.html", min_length=sign_ins.MIN_PASSWORD_LENGTH)


def _recognise(store: Backend, name: str, secret: str) -> Account | None:
    with _hashing, store.db.read() as connection:
        if name and (account := sign_ins.by_password(connection, name, secret)):
            return account
        if account := accounts.by_key(connection, secret.strip()):
            return account
        account = sign_ins.holder(connection, secret, "link")
    with store.db.write() as connection:
        return account if account and sign_ins.withdraw(connection, secret) else None


def _admit(store: Backend, account: Account, request: Request, response: Response) -> bool:
    """Set the cookie, and tell whether this person has yet no way to sign in again."""
    with store.db.write() as connection:
        token = sign_ins.issue(connection, account, "cookie")
        needs_password = not sign_ins.has_secret(connection, account)
    secure = request.url.scheme == "https" or (store.settings.public_url or "").startswith("https:")
    lifetime = int(sign_ins.LIFETIMES["cookie"].total_seconds())
    response.set_cookie(COOKIE, token, max_age=lifetime, httponly=True, samesite="lax", secure=secure)
    return needs_password

"""Passwords, one-time sign-in links and the cookies that they are exchanged for."""

import secrets
from datetime import timedelta
from functools import cache
from typing import Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from argon2.profiles import RFC_9106_LOW_MEMORY
from sqlalchemy import Connection, delete, func, insert, select, update

from kenpin.errors import KenpinError
from kenpin.store.accounts import Account, active, digest
from kenpin.store.ids import now
from kenpin.store.tables.core import accounts, tokens

Kind = Literal["cookie", "link"]
LIFETIMES: dict[Kind, timedelta] = {"cookie": timedelta(days=14), "link": timedelta(days=3)}
MIN_PASSWORD_LENGTH = 10

_hasher = PasswordHasher.from_parameters(RFC_9106_LOW_MEMORY)


def issue(connection: Connection, account: Account, kind: Kind) -> str:
    token = secrets.token_urlsafe(32)
    connection.execute(delete(tokens).where(tokens.c.expires_at < now()))
    expiry = now() + LIFETIMES[kind]
    connection.execute(insert(tokens).values(hash=digest(token), kind=kind, account_id=account.id, expires_at=expiry))
    return token


def link(connection: Connection, account: Account, base_url: str) -> str:
    """The token is in the fragment, so no log records it and no chat preview uses it up."""
    return f"{base_url.rstrip('/')}/sign-in#{issue(connection, account, 'link')}"


def holder(connection: Connection, token: str, kind: Kind) -> Account | None:
    valid = (tokens.c.hash == digest(token)) & (tokens.c.kind == kind) & (tokens.c.expires_at > now())
    row = connection.execute(active.join(tokens).where(valid)).first()
    return Account.model_validate(row) if row else None


def withdraw(connection: Connection, token: str) -> bool:
    return connection.execute(delete(tokens).where(tokens.c.hash == digest(token))).rowcount > 0


def hash_password(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise KenpinError(f"A password needs at least {MIN_PASSWORD_LENGTH} characters.")
    return _hasher.hash(password)


def set_password(connection: Connection, account: Account, password_hash: str) -> None:
    """This also signs the person out everywhere."""
    connection.execute(update(accounts).where(accounts.c.id == account.id).values(password_hash=password_hash))
    connection.execute(delete(tokens).where(tokens.c.account_id == account.id))


def has_secret(connection: Connection, account: Account) -> bool:
    """Whether the account has a password or a key."""
    secret = func.coalesce(accounts.c.password_hash, accounts.c.key_hash)
    return connection.scalar(select(secret).where(accounts.c.id == account.id)) is not None


def by_password(connection: Connection, name: str, password: str) -> Account | None:
    row = connection.execute(active.where(accounts.c.name == name, accounts.c.password_hash.is_not(None))).first()
    try:
        _hasher.verify(row.password_hash if row else _decoy_hash(), password)
    except VerificationError:
        return None
    return Account.model_validate(row)


@cache
def _decoy_hash() -> str:
    """Checked in place of a missing person's, so that the time taken does not tell who exists."""
    return _hasher.hash(secrets.token_hex())

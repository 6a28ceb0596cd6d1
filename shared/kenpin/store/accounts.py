"""People and API keys: who they are and what they may touch."""

import hashlib
import secrets
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from kenpin.errors import ConflictError, ForbiddenError, NotFoundError
from kenpin.store import projects
from kenpin.store.database import upsert
from kenpin.store.ids import new_id, now
from kenpin.store.tables.core import Role, accounts, tokens

FIRST_ADMIN = "admin"

Name = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x20/]([^\x00-\x1f/]*[^\x00-\x20/])?$")]


class Account(BaseModel, from_attributes=True):
    id: str
    name: str
    role: Role
    projects: list[str] | None = Field(description="The projects that it is limited to. Null: all.")
    is_person: bool
    created_at: datetime
    revoked_at: datetime | None

    @property
    def home_project(self) -> str:
        """The project meant when none is named."""
        return projects.DEFAULT if not self.projects or projects.DEFAULT in self.projects else self.projects[0]

    def may_use(self, project: str) -> bool:
        return self.projects is None or project in self.projects

    def require(self, project: str) -> None:
        if not self.may_use(project):
            raise ForbiddenError(f"'{self.name}' is limited to other projects.")


active = select(accounts).where(accounts.c.revoked_at.is_(None))
_BY_KEY = active.where(accounts.c.key_hash == bindparam("hash"))


def new_key() -> str:
    return f"kp_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    """Keys and tokens are long and random, so a fast hash protects them as well as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()


def create(
    connection: Connection,
    name: str,
    role: Role,
    limited_to: list[str] | None = None,
    *,
    is_person: bool,
    key: str | None = None,
) -> Account:
    for project in limited_to or []:
        projects.get(connection, project)
    values = {"name": name, "role": role, "projects": limited_to, "is_person": is_person}
    statement = upsert(connection, accounts).values(id=new_id(), key_hash=key and digest(key), created_at=now())
    row = connection.execute(statement.values(values).on_conflict_do_nothing().returning(accounts)).first()
    if row is None:
        raise ConflictError(f"The name '{name}' is taken by another person or key.")
    return Account.model_validate(row)


def by_key(connection: Connection, key: str) -> Account | None:
    row = connection.execute(_BY_KEY, {"hash": digest(key)}).first()
    return Account.model_validate(row) if row else None


def get(connection: Connection, id_or_name: str) -> Account:
    row = connection.execute(active.where((accounts.c.id == id_or_name) | (accounts.c.name == id_or_name))).first()
    if row is None:
        raise NotFoundError(f"There is no active person or key '{id_or_name}'.")
    return Account.model_validate(row)


def people(connection: Connection) -> list[Account]:
    rows = connection.execute(active.where(accounts.c.is_person).order_by(accounts.c.id))
    return [Account.model_validate(row) for row in rows]


def keys(connection: Connection) -> list[Account]:
    rows = connection.execute(active.where(accounts.c.key_hash.is_not(None)).order_by(accounts.c.id))
    return [Account.model_validate(row) for row in rows]


def revoke(connection: Connection, id_or_name: str) -> None:
    """End a key, or a person's access and sign-ins, at once."""
    account = get(connection, id_or_name)
    connection.execute(update(accounts).where(accounts.c.id == account.id).values(revoked_at=now()))


def revoke_key(connection: Connection, id_or_name: str) -> None:
    """End a key. A person who had it keeps their account, and signs in again with a password or a link."""
    account = get(connection, id_or_name)
    if not account.is_person:
        revoke(connection, account.id)
        return
    this = accounts.c.id == account.id
    if (key_hash := connection.scalar(select(accounts.c.key_hash).where(this))) is None:
        raise NotFoundError(f"'{account.name}' is a person and has no key.")
    connection.execute(update(accounts).where(this).values(key_hash=None))
    connection.execute(delete(tokens).where(tokens.c.account_id == account.id))  # The key may have signed in.
    # On record, so that KENPIN_ADMIN_KEY does not bring it back.
    ended = account.model_dump() | {"id": new_id(), "is_person": False, "key_hash": key_hash, "revoked_at": now()}
    connection.execute(insert(accounts), ended)


def exists_any(connection: Connection) -> bool:
    return connection.scalar(select(accounts.c.id).limit(1)) is not None


def set_admin_key(connection: Connection, key: str) -> None:
    """Give the first administrator this key, unless it is known already: a revoked key stays revoked."""
    if connection.scalar(select(accounts.c.id).where(accounts.c.key_hash == digest(key))):
        return
    admin = (accounts.c.name == FIRST_ADMIN) & accounts.c.revoked_at.is_(None)
    rekeyed = update(accounts).where(admin).values(key_hash=digest(key)).returning(accounts.c.id)
    if admin_id := connection.scalar(rekeyed):
        connection.execute(delete(tokens).where(tokens.c.account_id == admin_id))  # The old key may have signed in.
    else:
        create(connection, FIRST_ADMIN, Role.ADMIN, is_person=True, key=key)

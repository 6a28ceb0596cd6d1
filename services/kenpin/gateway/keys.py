"""API keys."""

from fastapi import Request
from fastapi.responses import HTMLResponse
from pydantic import Field

from kenpin.errors import ConflictError
from kenpin.store import accounts, projects
from kenpin.store.accounts import Account, Name
from kenpin.store.tables.core import Role
from kenpin.web.access import Caller, Store, api, pages
from kenpin.web.frame import render
from kenpin.web.schemas import Body, Page

router = api(tag="Access", all_projects=True)
key_pages = pages(all_projects=True)


class NewKey(Body):
    name: Name = Field(examples=["warehouse-system"])
    role: Role = Role.CLIENT
    project: Name | None = Field(None, description="The one project that the key may use. Null: all.")


class CreatedKey(Account):
    key: str = Field(description="Shown only now. Kenpin keeps its hash.")


@router.post("/keys", status_code=201)
def create_key(body: NewKey, store: Store) -> CreatedKey:
    """Make a key."""
    key, limit = accounts.new_key(), [body.project] if body.project else None
    with store.db.write() as connection:
        account = accounts.create(connection, body.name, body.role, limit, is_person=False, key=key)
    return CreatedKey(key=key, **account.model_dump())


@router.get("/keys")
def list_keys(store: Store) -> Page[Account]:
    """The keys in force."""
    with store.db.read() as connection:
        return Page[Account](items=accounts.keys(connection))


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(key_id: str, caller: Caller, store: Store) -> None:
    """Refuse the key from now on."""
    with store.db.write() as connection:
        if accounts.get(connection, key_id).id == caller.id:
            raise ConflictError("You cannot revoke your own access. Use another administrator's key.")
        accounts.revoke_key(connection, key_id)


@key_pages.get("/keys")
def keys_page(request: Request, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        return render(request, "keys.html", keys=accounts.keys(connection), project_names=projects.names(connection))

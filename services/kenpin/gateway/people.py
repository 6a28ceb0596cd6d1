"""The people who sign in, and their invitations."""

from fastapi import Request
from fastapi.responses import HTMLResponse
from pydantic import Field
from sqlalchemy import Connection, delete, update

from kenpin.errors import ConflictError, NotFoundError
from kenpin.store import accounts, projects, sign_ins
from kenpin.store.accounts import Account, Name
from kenpin.store.backend import Backend
from kenpin.store.tables import core
from kenpin.store.tables.core import Role
from kenpin.web.access import Caller, Store, api, pages
from kenpin.web.frame import render
from kenpin.web.schemas import Body, Page

router = api(tag="Access", all_projects=True)
people_pages = pages(all_projects=True)


class Rights(Body):
    role: Role = Role.REVIEWER
    projects: list[Name] | None = Field(
        None, min_length=1, max_length=1000, description="The projects that they are limited to. Null: all."
    )


class NewPerson(Rights):
    name: Name = Field(examples=["reviewer-1"])


class Invitation(Account):
    link: str = Field(description="Signs them in once, within three days. Shown only now.")


@router.post("/people", status_code=201)
def add_person(body: NewPerson, request: Request, store: Store) -> Invitation:
    """Add a person, and make the link with which they sign in and choose a password."""
    with store.db.write() as connection:
        person = accounts.create(connection, body.name, body.role, body.projects, is_person=True)
        return _invitation(connection, person, request, store)


@router.get("/people")
def list_people(store: Store) -> Page[Account]:
    """The people who can sign in."""
    with store.db.read() as connection:
        return Page[Account](items=accounts.people(connection))


@router.patch("/people/{person_id}")
def change_person(person_id: str, body: Rights, caller: Caller, store: Store) -> Account:
    """Change the fields that are given."""
    with store.db.write() as connection:
        person = _somebody_else(connection, person_id, caller)
        for name in body.projects or []:
            projects.get(connection, name)
        if given := body.model_dump(exclude_unset=True):
            connection.execute(update(core.accounts).where(core.accounts.c.id == person.id).values(given))
        return accounts.get(connection, person.id)


@router.post("/people/{person_id}/link")
def invite_again(person_id: str, request: Request, store: Store) -> Invitation:
    """Make a new sign-in link, such as for a forgotten password. Earlier links stop working."""
    with store.db.write() as connection:
        return _invitation(connection, _person(connection, person_id), request, store)


@router.delete("/people/{person_id}", status_code=204)
def remove_person(person_id: str, caller: Caller, store: Store) -> None:
    """End a person's access at once. Their answers stay."""
    with store.db.write() as connection:
        accounts.revoke(connection, _somebody_else(connection, person_id, caller).id)


@people_pages.get("/people")
def people_page(request: Request, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        people = accounts.people(connection)
        invited = {person.id for person in people if not sign_ins.has_secret(connection, person)}
        return render(request, "people.html", people=people, invited=invited, project_names=projects.names(connection))


def _person(connection: Connection, person_id: str) -> Account:
    account = accounts.get(connection, person_id)
    if not account.is_person:
        raise NotFoundError(f"'{account.name}' is a key, not a person.")
    return account


def _somebody_else(connection: Connection, person_id: str, caller: Account) -> Account:
    person = _person(connection, person_id)
    if person.id == caller.id:
        raise ConflictError("You cannot change or end your own access. Ask another administrator.")
    return person


def _invitation(connection: Connection, person: Account, request: Request, store: Backend) -> Invitation:
    connection.execute(delete(core.tokens).where(core.tokens.c.account_id == person.id, core.tokens.c.kind == "link"))
    link = sign_ins.link(connection, person, store.settings.public_url or str(request.base_url))
    return Invitation(link=link, **person.model_dump())

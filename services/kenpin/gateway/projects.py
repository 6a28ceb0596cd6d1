"""Projects."""

from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from fastapi import Request
from fastapi.responses import HTMLResponse
from pydantic import AfterValidator, Field

from kenpin.store import projects
from kenpin.store.projects import Project
from kenpin.store.tables.core import Role
from kenpin.web.access import Caller, PathProject, Store, api, pages
from kenpin.web.frame import render
from kenpin.web.schemas import Body, Page

readers = api(Role.CLIENT, tag="Projects")
editors = api(tag="Projects")
creators = api(tag="Projects", all_projects=True)
project_pages = pages(all_projects=True)

_time_zones = cache(available_timezones)


def _known_zone(name: str) -> str:
    if name not in _time_zones():
        raise ValueError("expected a time zone such as Asia/Tokyo or UTC")
    return name


class ProjectChange(Body):
    time_zone: Annotated[str, AfterValidator(_known_zone)] = Field(
        "UTC", description="Where this project's days begin and end.", examples=["Asia/Tokyo"]
    )
    retention_days: int | None = Field(
        None,
        ge=1,
        le=10_000,
        strict=True,
        description="Delete older jobs with their photos, starting an hour from now. Null: keep them for ever.",
        examples=[365],
    )


class NewProject(ProjectChange):
    name: str = Field(
        max_length=64, pattern=r"^\w[\w.-]*$", description="Letters, digits, `.`, `_` and `-`.", examples=["receiving"]
    )


@readers.get("/projects")
def list_projects(caller: Caller, store: Store) -> Page[Project]:
    """The projects that the caller may use."""
    with store.db.read() as connection:
        return Page[Project](items=[each for each in projects.by_name(connection) if caller.may_use(each.name)])


@creators.post("/projects", status_code=201)
def create_project(body: NewProject, store: Store) -> Project:
    """A new project uses the server's model and the default policy."""
    with store.db.write() as connection:
        projects.create(connection, body.name, body.time_zone)
        projects.set_retention(connection, body.name, body.retention_days)
        return projects.get(connection, body.name)


@readers.get("/projects/{name}")
async def get_project(project: PathProject) -> Project:
    """A project with its model and policy."""
    return project


@editors.patch("/projects/{name}")
def change_project(body: ProjectChange, project: PathProject, store: Store) -> Project:
    """Change the fields that are given."""
    given = body.model_dump(exclude_unset=True)
    with store.db.write() as connection:
        if "retention_days" in given:
            projects.set_retention(connection, project.name, given.pop("retention_days"))
        return projects.change(connection, project.name, **given)


@project_pages.get("/projects")
def projects_page(request: Request, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        return render(request, "projects.html", projects=projects.by_name(connection), zones=sorted(_time_zones()))

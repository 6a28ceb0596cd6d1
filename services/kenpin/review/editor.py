"""The page on which people review. Its scripts, in static/editor/, do the work through the reviewer's API."""

from fastapi import Request
from fastapi.responses import HTMLResponse

from kenpin.store import projects
from kenpin.store.tables.core import Role
from kenpin.web.access import Caller, Store, pages
from kenpin.web.frame import render

editor_pages = pages(Role.REVIEWER)


@editor_pages.get("/review")
def editor_page(request: Request, caller: Caller, store: Store, project: str = "") -> HTMLResponse:
    """Without a project, the work comes from all that the caller may use."""
    with store.db.read() as connection:
        if project:
            caller.require(project)
            projects.get(connection, project)
        choices = caller.projects or projects.names(connection)
    return render(request, "editor.html", chosen=project, choices=choices)

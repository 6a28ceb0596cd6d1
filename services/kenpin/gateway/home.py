"""The first page: drop in a photo and see what the model finds."""

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from kenpin.store.tables.core import Role
from kenpin.web.access import Caller, PageProject, pages
from kenpin.web.frame import render

router = pages(*Role)


@router.get("/")
def home(request: Request, caller: Caller, project: PageProject) -> Response:
    if caller.role == Role.REVIEWER:
        return RedirectResponse("/review", 303)
    return render(request, "home.html")

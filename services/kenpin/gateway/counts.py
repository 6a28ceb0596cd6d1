"""Counts as JSON, as CSV and as a page."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import islice
from typing import Annotated, Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from fastapi import Query, Request
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import Field

from kenpin.errors import KenpinError
from kenpin.gateway.filters import Filters
from kenpin.store import counts
from kenpin.store.counts import Group, Grouping, Scope
from kenpin.store.ids import now
from kenpin.store.projects import Project
from kenpin.store.tables.core import Role
from kenpin.web.access import PageProject, PathProject, Store, api, pages
from kenpin.web.frame import render
from kenpin.web.schemas import Page, Text

router = api(Role.CLIENT, tag="Counts")
count_pages = pages(Role.CLIENT)

_EARLIEST, _LATEST = date(1970, 1, 2), date(2100, 1, 1)
_CURSOR_MARK = "k"  # so that the null key too has a cursor that is not empty
_LINES_AT_ONCE = 1_000
_IMAGE_COLUMNS = ("filename", "reference", "source", "status", "decided_by")
_GROUP_COLUMNS = ("images", "provisional_images", "waiting_images", "failed_images")


class CountFilter(Filters):
    by: Grouping = Grouping.DAY
    first_day: date | None = Field(None, alias="from", description="The first day, in the project's time zone.")
    last_day: date | None = Field(None, alias="to", description="The last day, which is included.")
    label: Text | None = Field(None, description="Count this label only.")
    source: Text | None = None
    reference: Text | None = None
    batch_id: Text | None = None

    def scope(self, project: Project) -> Scope:
        if self.first_day and self.last_day and self.first_day > self.last_day:
            raise KenpinError(f"The first day, {self.first_day}, comes after the last, {self.last_day}.")
        first, last = (
            min(max(day, _EARLIEST), _LATEST) for day in (self.first_day or date.min, self.last_day or date.max)
        )
        narrowed = self.model_dump(include={"source", "reference", "batch_id"})
        return Scope(
            project.name, ZoneInfo(project.time_zone), first, last, self.spelt(self.label, project), **narrowed
        )


class CountQuery(CountFilter):
    limit: int = Field(100, ge=1, le=500)
    cursor: str | None = Field(None, pattern=r"^(k[^\x00]*)?$", description="The `next_cursor` of the page before.")


class CountPageQuery(CountQuery):
    project: str | None = None


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


@router.get("/projects/{name}/counts")
def list_counts(project: PathProject, query: Annotated[CountQuery, Query()], store: Store) -> Page[Group]:
    """Counts per label, with the model's beside the final ones. A job counts on the day on which it was sent."""
    after = query.cursor.removeprefix(_CURSOR_MARK) if query.cursor else None
    found = list(islice(counts.groups(store.db, query.scope(project), query.by, after), query.limit + 1))
    return Page[Group].of(found, query.limit, lambda group: f"{_CURSOR_MARK}{group.key or ''}")


@router.get("/projects/{name}/counts.csv", response_class=CsvResponse)
def download_counts(project: PathProject, query: Annotated[CountFilter, Query()], store: Store) -> CsvResponse:
    """The same counts for a spreadsheet, all at once: one row for each group and label."""
    from kenpin.formats.spreadsheet import csv_lines

    scope = query.scope(project)
    lines = csv_lines(_rows(counts.groups(store.db, scope, query.by), query.by, scope.zone))
    name = quote(f"{project.name}-counts-by-{query.by}.csv")
    chunks = iter(lambda: b"".join(islice(lines, _LINES_AT_ONCE)), b"")
    return CsvResponse(chunks, headers={"Content-Disposition": f"attachment; filename*=UTF-8''{name}"})


@count_pages.get("/counts")
def counts_page(
    request: Request, project: PageProject, query: Annotated[CountPageQuery, Query()], store: Store
) -> HTMLResponse:
    if not request.query_params.keys() - {"project"}:
        query.last_day = now().astimezone(ZoneInfo(project.time_zone)).date()
        query.first_day = query.last_day - timedelta(days=29)
    total = next(counts.groups(store.db, query.scope(project), Grouping.TOTAL), None)
    chosen = query.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"project", "limit", "cursor"})
    return render(request, "counts.html", chosen=chosen, total=total, page=list_counts(project, query, store))


def _rows(groups: Iterable[Group], by: Grouping, zone: ZoneInfo) -> Iterator[list[Any]]:
    before = {Grouping.IMAGE: ["job_id", "sent_at", *_IMAGE_COLUMNS], Grouping.TOTAL: []}.get(by, [by.value])
    after = ["capped"] if by == Grouping.IMAGE else [f"{name}_in_group" for name in _GROUP_COLUMNS]
    yield [*before, "label", "model_count", "final_count", "provisional_count", "provisional", *after]
    for group in groups:
        start: list[Any] = [group.key] if before else []
        end: list[Any] = [getattr(group, name) for name in _GROUP_COLUMNS]
        if image := group.image:
            sent_at = f"{image.created_at.astimezone(zone):%Y-%m-%d %H:%M:%S}"
            start += [sent_at, *(getattr(image, name) for name in _IMAGE_COLUMNS)]
            end = [_yes_or_no(image.capped)]
        lines: list[tuple[Any, ...]] = [
            (label, each.model_count, each.final_count, each.provisional_count) for label, each in group.labels.items()
        ]
        # No objects is a count of 0. No result is no count.
        for line in lines or [(None, *[0 if group.images else None] * 3)]:
            yield [*start, *line, _yes_or_no(group.provisional), *end]


def _yes_or_no(truth: bool | None) -> str:
    return "yes" if truth else "no"

"""The pages of live quality. Their charts are images, so that no page waits for Matplotlib."""

from collections.abc import Iterable
from datetime import date, datetime
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import Field, ValidationError

from kenpin.errors import KenpinError
from kenpin.gateway import figures
from kenpin.gateway.alerts import AlertQuery, list_alerts, list_sources
from kenpin.gateway.certificates import Target, get_certification_offer, list_certificates
from kenpin.gateway.filters import Filters
from kenpin.gateway.quality import Period, get_quality, get_retest_schedule
from kenpin.reports.quality_charts import Chart
from kenpin.stats.estimate import Estimate
from kenpin.stats.quality.scoring import WrongBy
from kenpin.store import alerts, certificates, datasets
from kenpin.store.projects import Project
from kenpin.store.quality import SHORTENED
from kenpin.web.access import PageProject, Store, pages
from kenpin.web.photos import UNCHANGING
from kenpin.web.schemas import Paging, Text

router = pages()

_EPOCH = date(1970, 1, 1)
_ALERTS_SHOWN = 10


class PagePeriod(Period):
    project: Text | None = None


class PageTarget(Filters):
    project: Text | None = None
    percent: float = Field(2, ge=0.1, le=50)
    wrong_by: WrongBy = "boxes"


@router.get("/quality")
def quality_page(
    request: Request, project: PageProject, period: Annotated[PagePeriod, Query()], store: Store
) -> HTMLResponse:
    certificate = certificates.check(store.db, project.name, audits=False)
    report = get_quality(project, period, store)
    shown = {"report": report, "period": period, "certificate": certificate, "shortened": SHORTENED}
    return _render(request, store, project, "quality.html", **shown)


@router.get("/quality/certify")
def certify_page(
    request: Request, project: PageProject, wanted: Annotated[PageTarget, Query()], store: Store
) -> HTMLResponse:
    issued = list_certificates(project, Paging(limit=20), store).items
    target = Target(target=round(wanted.percent / 100, 8), wrong_by=wanted.wrong_by)
    offer = get_certification_offer(project, target, store)
    return _render(request, store, project, "quality_certify.html", offer=offer, certificates=issued)


@router.get("/quality/alerts")
def alerts_page(
    request: Request, project: PageProject, store: Store, cursor: Text | None = None, sources_after: Text | None = None
) -> HTMLResponse:
    listed = partial(list_alerts, project, store=store)
    unseen = listed(AlertQuery(open=True, cursor=cursor, limit=_ALERTS_SHOWN))
    with store.db.read() as connection:
        stored = alerts.stored_photos(connection, unseen.items)
    return _render(
        request,
        store,
        project,
        "quality_alerts.html",
        unseen=unseen,
        stored=stored,
        seen=listed(AlertQuery(open=False, limit=_ALERTS_SHOWN)).items,
        sources=list_sources(project, Paging(cursor=sources_after), store),
    )


@router.get("/quality/retest")
def retest_page(request: Request, project: PageProject, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        test_set = datasets.current_test_set(connection, project.name)
    schedule = get_retest_schedule(project, store)
    return _render(request, store, project, "quality_retest.html", schedule=schedule, test_set=test_set)


@router.get("/quality/chart.svg")
def chart_image(chart: str) -> Response:
    try:
        described = Chart.model_validate_json(chart)
    except ValidationError as error:
        raise KenpinError("This address does not describe a chart.") from error
    return Response(described.svg(), media_type="image/svg+xml", headers=UNCHANGING)


def _render(request: Request, store: Store, project: Project, template: str, **context: Any) -> HTMLResponse:
    with store.db.read() as connection:
        open_alerts = sum(count for (name, _), count in alerts.count_open(connection).items() if name == project.name)
    context |= {"chart_address": _chart_address, "over_time": partial(_over_time, ZoneInfo(project.time_zone))}
    return figures.render(request, template, open_alerts=open_alerts, **context)


def _chart_address(**described: Any) -> str:
    return f"/quality/chart.svg?{urlencode({'chart': Chart(**described).model_dump_json()}, safe='[],:')}"


def _over_time(zone: ZoneInfo, moments: Iterable[date], estimates: Iterable[Estimate]) -> list[tuple[float, ...]]:
    def days(moment: date) -> float:
        if isinstance(moment, datetime):
            local = moment.astimezone(zone)
            return days(local.date()) + (local.hour + local.minute / 60) / 24
        return (moment - _EPOCH).days

    return [
        (days(moment), *(() if each.value is None else (each.value, *(each.interval or ()))))
        for moment, each in zip(moments, estimates, strict=True)
    ]

"""Setting up webhooks, and reading and repeating their deliveries. No call here contacts or looks up an address."""

from datetime import timedelta
from ipaddress import ip_address
from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import Field, HttpUrl

from kenpin.addresses import allowed_networks, refusal
from kenpin.errors import KenpinError
from kenpin.settings import Settings
from kenpin.store import leases, projects, webhooks
from kenpin.store.signals import Queue
from kenpin.store.tables.events import DeliveryState, Kind
from kenpin.store.webhooks import Delivery, Webhook, WebhookWithSecret
from kenpin.web.access import Caller, PageProject, PathProject, Store, api, pages
from kenpin.web.frame import render
from kenpin.web.schemas import Body, Page, Paging

router = api(tag="Webhooks")
webhook_pages = pages()

_CHOOSABLE = [kind for kind in Kind if kind != Kind.TEST]

Url = Annotated[HttpUrl, Field(examples=["https://erp.example.com/kenpin"])]
Types = Annotated[
    list[Kind] | None,
    Field(min_length=1, max_length=len(Kind), description="Null: all.", examples=[["job.final", "job.corrected"]]),
]


class NewWebhook(Body):
    url: Url
    types: Types = None


class WebhookChange(Body):
    url: Url | None = None
    types: Types = None
    paused: bool | None = Field(None, description="Events wait while it is paused.")


class Rotation(Body):
    overlap_hours: int = Field(24, ge=0, le=720, description="How long the old secret signs too. 0 if it has leaked.")


class DeliveryQuery(Paging):
    state: DeliveryState | None = None


class LogPageQuery(DeliveryQuery):
    project: str | None = None


def _visible_webhook(webhook_id: str, caller: Caller, store: Store) -> Webhook:
    with store.db.read() as connection:
        webhook = webhooks.get(connection, webhook_id)
    caller.require(webhook.project)
    return webhook


PathWebhook = Annotated[Webhook, Depends(_visible_webhook)]


@router.post("/projects/{name}/webhooks", status_code=201)
def create_webhook(body: NewWebhook, project: PathProject, store: Store) -> WebhookWithSecret:
    """Have the project's events sent to an address from now on."""
    url = _acceptable(body.url, store.settings)
    with store.db.write() as connection:
        return webhooks.create(connection, project.name, url, body.types)


@router.get("/projects/{name}/webhooks")
def list_webhooks(project: PathProject, store: Store) -> Page[Webhook]:
    """The project's webhooks."""
    with store.db.read() as connection:
        return Page[Webhook](items=webhooks.of_project(connection, project.name))


@router.get("/webhooks/{webhook_id}")
async def get_webhook(webhook: PathWebhook) -> Webhook:
    """A webhook, with how many of its deliveries wait or have failed."""
    return webhook


@router.patch("/webhooks/{webhook_id}")
def change_webhook(body: WebhookChange, webhook: PathWebhook, store: Store) -> Webhook:
    """Change the fields that are given. What waits goes to the new address."""
    changes = body.model_dump(exclude_none=True) | body.model_dump(include={"types"}, exclude_unset=True)
    if body.url:
        changes["url"] = _acceptable(body.url, store.settings)
    with store.db.write() as connection:
        return webhooks.change(connection, webhook.id, **changes)


@router.delete("/webhooks/{webhook_id}", status_code=204)
def delete_webhook(webhook: PathWebhook, store: Store) -> None:
    """Delete a webhook with its log and all that waits for it. The events stay in the feed."""
    with store.db.write() as connection:
        webhooks.remove(connection, webhook.id)


@router.post("/webhooks/{webhook_id}/rotate-secret")
def rotate_webhook_secret(webhook: PathWebhook, store: Store, body: Rotation | None = None) -> WebhookWithSecret:
    """Make a new secret. For a while each delivery carries two signatures, so that the receiver can change over."""
    with store.db.write() as connection:
        return webhooks.rotate_secret(connection, webhook.id, timedelta(hours=(body or Rotation()).overlap_hours))


@router.post("/webhooks/{webhook_id}/test", status_code=202)
def send_test_event(webhook: PathWebhook, store: Store) -> Delivery:
    """Send a `webhook.test` event to this webhook alone, once."""
    with store.db.write() as connection:
        return webhooks.delivery(connection, webhook.id, webhooks.send_test(connection, webhook))


@router.post("/webhooks/{webhook_id}/resend", status_code=202)
def resend_undelivered(webhook: PathWebhook, store: Store) -> Webhook:
    """Try at once all that has not been delivered, including what was given up."""
    with store.db.write() as connection:
        webhooks.resend_undelivered(connection, webhook.id)
        return webhooks.get(connection, webhook.id)


@router.get("/webhooks/{webhook_id}/deliveries")
def list_deliveries(webhook: PathWebhook, query: Annotated[DeliveryQuery, Query()], store: Store) -> Page[Delivery]:
    """The deliveries of the last 30 days with every attempt, the newest first."""
    with store.db.read() as connection:
        found = webhooks.log(connection, webhook.id, query.state, query.cursor, query.limit + 1)
    return Page[Delivery].of(found, query.limit, lambda delivery: delivery.event_id)


@router.get("/webhooks/{webhook_id}/deliveries/{event_id}")
def get_delivery(webhook: PathWebhook, event_id: str, store: Store) -> Delivery:
    """One delivery with every attempt."""
    with store.db.read() as connection:
        return webhooks.delivery(connection, webhook.id, event_id)


@router.post("/webhooks/{webhook_id}/deliveries/{event_id}/resend", status_code=202)
def resend_delivery(webhook: PathWebhook, event_id: str, store: Store) -> Delivery:
    """Send an event again, with the same id."""
    with store.db.write() as connection:
        webhooks.resend(connection, webhook.id, event_id)
        return webhooks.delivery(connection, webhook.id, event_id)


@webhook_pages.get("/webhooks")
def webhooks_page(request: Request, project: PageProject, store: Store) -> HTMLResponse:
    return render(request, "webhooks.html", webhooks=list_webhooks(project, store).items, types=_CHOOSABLE)


@webhook_pages.get("/webhooks/{webhook_id}")
def webhook_page(
    request: Request, webhook: PathWebhook, query: Annotated[LogPageQuery, Query()], store: Store
) -> HTMLResponse:
    with store.db.read() as connection:
        has_worker = Queue.DELIVERY in leases.living_workers(connection)
        request.state.project = projects.get(connection, webhook.project)
    log = list_deliveries(webhook, query, store)
    return render(
        request, "webhook.html", webhook=webhook, log=log, query=query, types=_CHOOSABLE, has_worker=has_worker
    )


def _acceptable(url: HttpUrl, settings: Settings) -> str:
    """Spares the administrator a failed delivery where the address is plain. A name is judged when it is resolved."""
    if url.username or url.password:
        raise KenpinError("The address cannot carry a name or password. The signature tells that Kenpin is the sender.")
    host = (url.host or "").strip("[]")
    try:
        addresses = [ip_address(each) for each in (("127.0.0.1", "::1") if host == "localhost" else (host,))]
    except ValueError:
        return str(url)
    reasons = [refusal(address, allowed_networks(settings.webhook_networks)) for address in addresses]
    if all(reasons):
        raise KenpinError(reasons[0])
    return str(url)

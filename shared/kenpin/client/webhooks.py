"""Receiving a webhook."""

from collections.abc import Mapping

from standardwebhooks import Webhook, WebhookVerificationError

from kenpin.client.errors import SignatureError
from kenpin.client.models import Event


def verify_webhook(secret: str, body: bytes | str, headers: Mapping[str, str]) -> Event:
    """The event, if Kenpin signed it. `body` is the request's as it came, not JSON written anew."""
    try:
        Webhook(secret).verify(body, dict(headers), json_parse=False)
    except WebhookVerificationError as error:
        raise SignatureError(str(error)) from error
    return Event.model_validate_json(body)

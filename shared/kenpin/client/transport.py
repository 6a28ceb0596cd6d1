"""Calls that are repeated until the server can answer."""

import random
import time
from collections.abc import Callable
from typing import Any

import httpx

from kenpin.client.errors import ApiError, ClientError, UnreachableError

_PASSING = (429, 502, 503, 504)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0


def call(
    send: Callable[[], httpx.Response], patience: float, on_retry: Callable[[ClientError], None] | None = None
) -> Any:
    """The answer's JSON. `send` must be safe to repeat, which it is for `patience` seconds from the first failure."""
    pause, deadline = _FIRST_PAUSE, None
    while True:
        failure: ClientError
        asked = ""
        try:
            response = send()
        except (httpx.UnsupportedProtocol, httpx.LocalProtocolError) as error:
            raise ClientError(
                f"The address, the key or the idempotency key cannot be sent: {type(error).__name__}."
            ) from None
        except httpx.TransportError as error:
            failure = UnreachableError(
                f"No answer from {error.request.url.netloc.decode()}: {error or type(error).__name__}"
            )
        else:
            content = _json(response)
            if response.is_success and content is not None:
                return content
            failure = ApiError(response.status_code, (content or {}).get("detail") or _not_from_kenpin(response))
            if response.status_code not in _PASSING:
                raise failure
            asked = response.headers.get("retry-after", "")
        deadline = deadline or time.monotonic() + patience
        left = deadline - time.monotonic()
        if left <= 0:
            raise failure
        if on_retry:
            on_retry(failure)
        time.sleep(min(left, int(asked) if asked.isdecimal() else pause * random.uniform(0.5, 1)))
        pause = min(pause * 2, _LONGEST_PAUSE)


def _json(response: httpx.Response) -> dict[str, Any] | None:
    try:
        content = response.json()
    except ValueError:
        return None
    return content if isinstance(content, dict) else None


def _not_from_kenpin(response: httpx.Response) -> str:
    if response.is_redirect:
        return f"The server redirects to {response.headers.get('location')}. Give the client that address."
    return f"{response.url.netloc.decode()} answered '{response.reason_phrase}', and not as Kenpin does."

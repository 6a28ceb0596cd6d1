"""Signing and sending, many requests at a time, to permitted addresses only."""

import asyncio
import socket
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import httpcore
from standardwebhooks import Webhook

from kenpin.addresses import allowed_networks, refusal
from kenpin.delivery.outbox import Outcome, Receiver
from kenpin.errors import KenpinError
from kenpin.store.ids import now

DEADLINE_SECONDS = 15.0  # for all of one attempt, however slowly the receiver trickles

_CONNECT_SECONDS = 5  # for each of a name's addresses
_RESPONSE_BYTES = 500
_LOOK_UPS_AT_ONCE = 256  # so that a name that does not resolve holds up no other


class Courier:
    """httpcore knows no redirects, cookies, decompression or proxies from the environment."""

    def __init__(self, networks: str) -> None:
        self._network = GuardedNetwork(networks)
        self._tls = httpcore.default_ssl_context()
        self._agent = f"Kenpin/{version('kenpin')}"
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(_LOOK_UPS_AT_ONCE))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def send(self, receiver: Receiver, event_id: str, body: bytes) -> Future[Outcome]:
        moment = now()
        headers = {
            "host": urlsplit(receiver.url).netloc,
            "user-agent": self._agent,
            "content-type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": str(int(moment.timestamp())),
            "webhook-signature": " ".join(Webhook(secret).sign(event_id, moment, body) for secret in receiver.secrets),
        }
        return asyncio.run_coroutine_threadsafe(self._attempt(receiver.url, headers, body), self._loop)

    async def _attempt(self, url: str, headers: dict[str, str], body: bytes) -> Outcome:
        started, status, retry_after, text, error = time.monotonic(), None, b"", b"", None
        try:
            # A connection of its own: the address is judged anew, and no stale connection can fail an attempt.
            async with (
                httpcore.AsyncConnectionPool(self._tls, network_backend=self._network) as pool,
                asyncio.timeout(DEADLINE_SECONDS),
                pool.stream("POST", url, headers=list(headers.items()), content=body) as response,
            ):
                status = response.status
                retry_after = next((value for name, value in response.headers if name.lower() == b"retry-after"), b"")
                if not 200 <= status < 300:
                    text = await _start_of(response)
        except TimeoutError:
            error = f"No answer within {DEADLINE_SECONDS:g} s."
        except KenpinError as refused:
            error = str(refused)
        except Exception as fault:  # Whatever one receiver causes must not stop the worker.
            error = f"{type(fault).__name__}: {fault}"[:_RESPONSE_BYTES].removesuffix(": ")
        return Outcome(
            error=error if status is None else _objection(status),
            milliseconds=round((time.monotonic() - started) * 1000),
            status_code=status,
            response=text.decode(errors="replace").replace("\0", "") or None,
            retry_after=int(retry_after[:9]) if retry_after.isdigit() else 0,
        )


class GuardedNetwork(httpcore.AsyncNetworkBackend):
    """Resolves a name once and connects to the very address that it judged, so DNS cannot slip in another."""

    def __init__(self, networks: str) -> None:
        self._networks = networks
        self._sockets = httpcore.AnyIOBackend()

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.AsyncNetworkStream:
        allowed, refusals, failures = allowed_networks(self._networks), [], []
        for address in await resolve(host):
            if reason := refusal(ip_address(address), allowed):
                refusals.append(reason)
                continue
            try:
                return await self._sockets.connect_tcp(address, port, _CONNECT_SECONDS)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                failures.append(f"Cannot connect to {address}, port {port}.")
        raise KenpinError(" ".join([*failures[:2], *refusals[:2]]))


async def resolve(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        raise KenpinError(f"Cannot look up {host}: {error.strerror}.") from error
    return list(dict.fromkeys(str(place[0]) for *_, place in found))


async def _start_of(response: httpcore.Response) -> bytes:
    text = b""
    async for chunk in response.aiter_stream():
        if len(text := text + chunk) >= _RESPONSE_BYTES:
            break
    return text[:_RESPONSE_BYTES]


def _objection(status: int) -> str | None:
    if 300 <= status < 400:
        return f"The receiver answered {status}. Redirects are not followed: set the address that it points to."
    return None if 200 <= status < 300 else f"The receiver answered {status}."

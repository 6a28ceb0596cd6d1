"""Signals between the services of a distributed deployment: Celery messages and Redis notifications."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import redis
import redis.asyncio
import structlog
from celery import Celery
from kombu.exceptions import OperationalError
from redis.backoff import NoBackoff
from redis.retry import Retry

from kenpin.store.signals import Queue

TASK = "kenpin.work"

_RESULTS = "kenpin:results"
_TIMEOUT_SECONDS = 2
# A woken worker goes on until the database has no more for it, so further messages would only cost time.
_ENOUGH_MESSAGES = 16
# A connection that only listens would otherwise wait for ever for a server that has vanished.
_KEEPALIVE = {
    getattr(socket, name): value
    for name, value in {"TCP_KEEPIDLE": 5, "TCP_KEEPINTVL": 2, "TCP_KEEPCNT": 3}.items()
    if hasattr(socket, name)
}

log = structlog.get_logger(__name__)


def celery_app(url: str) -> Celery:
    app = Celery("kenpin", broker=url, set_as_current=False)
    app.conf.update(
        broker_transport_options={
            "socket_timeout": _TIMEOUT_SECONDS,
            "socket_connect_timeout": _TIMEOUT_SECONDS,
            "socket_keepalive": True,
            "socket_keepalive_options": _KEEPALIVE,
            "max_retries": 0,
            # No message needs to come twice, and an acknowledgement that fails would block its process for good.
            "ack_emulation": False,
        },
        broker_connection_max_retries=None,
        task_publish_retry=False,
        task_acks_late=True,
        task_ignore_result=True,
        worker_lost_wait=1,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_proc_alive_timeout=300,  # Loading a model takes longer than the default allows.
    )
    return app


class RedisBus:
    def __init__(self, url: str) -> None:
        self._url = url
        self._celery = celery_app(url)
        self._redis = redis.Redis.from_url(
            url, socket_timeout=_TIMEOUT_SECONDS, socket_connect_timeout=_TIMEOUT_SECONDS, retry=Retry(NoBackoff(), 0)
        )
        self._silent_until = 0.0

    def ring(self, queue: Queue) -> None:
        if time.monotonic() > self._silent_until:
            with self._tolerating_outage():
                if self._redis.llen(queue.value) < _ENOUGH_MESSAGES:
                    self._celery.send_task(TASK, queue=queue.value)

    def announce(self, job_id: str) -> None:
        if time.monotonic() > self._silent_until:
            with self._tolerating_outage():
                self._redis.publish(_RESULTS, job_id)

    async def announcements(self) -> AsyncIterator[str]:
        while True:
            with self._tolerating_outage():
                client = redis.asyncio.Redis.from_url(
                    self._url, socket_timeout=None, socket_keepalive=True, socket_keepalive_options=_KEEPALIVE
                )
                async with client, client.pubsub(ignore_subscribe_messages=True) as subscription:
                    await subscription.subscribe(_RESULTS)
                    async for message in subscription.listen():
                        yield message["data"].decode()
            await asyncio.sleep(_TIMEOUT_SECONDS)

    def is_up(self) -> bool:
        with self._tolerating_outage():
            return bool(self._redis.ping())
        return False

    @contextmanager
    def _tolerating_outage(self) -> Iterator[None]:
        """After a failure, stay silent for a while, so that not every request waits for the time-out."""
        try:
            yield
        except (redis.RedisError, OperationalError, OSError) as error:
            self._silent_until = time.monotonic() + _TIMEOUT_SECONDS
            log.warning("Redis does not answer; workers look for work themselves", error=str(error))

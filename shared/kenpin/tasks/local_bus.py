"""Signals between the processes of one embedded server."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import suppress

from kenpin.store.signals import Queue


class Channel:
    """Datagrams need no lock, so a process that is killed at any moment blocks nobody."""

    def __init__(self) -> None:
        self._sending, self.receiving = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.receiving.setblocking(False)

    def send(self, message: str) -> None:
        with suppress(OSError):  # A full channel will wake its reader anyway.
            self._sending.send(message.encode(), socket.MSG_DONTWAIT)

    def take(self) -> None:
        with suppress(BlockingIOError):
            self.receiving.recv(64, socket.MSG_DONTWAIT)

    def close(self) -> None:
        self._sending.close()
        self.receiving.close()


class LocalBus:
    def __init__(self) -> None:
        self.bells = {queue: Channel() for queue in Queue}
        self._results = Channel()

    def ring(self, queue: Queue) -> None:
        self.bells[queue].send("!")

    def announce(self, job_id: str) -> None:
        self._results.send(job_id)

    async def announcements(self) -> AsyncIterator[str]:
        loop = asyncio.get_running_loop()
        while True:
            yield (await loop.sock_recv(self._results.receiving, 64)).decode()

    def is_up(self) -> bool:
        return True

    def close(self) -> None:
        for channel in (*self.bells.values(), self._results):
            channel.close()

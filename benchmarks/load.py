"""An HTTP client that takes as little of the measured machine's CPU as it can."""

import asyncio
import re
import statistics
import time
from dataclasses import dataclass

import uvloop

from tests.support.server import ADMIN_KEY

_BOUNDARY = b"kenpin-benchmark-boundary"
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


@dataclass
class Measured:
    per_second: float
    seconds: list[float]  # of each request

    @property
    def median_ms(self):
        return statistics.median(self.seconds) * 1000


def send_photos(ports, path, photos, count, concurrency=8):
    """Send `count` photos, one per request, over connections spread evenly over the loopback ports."""
    requests = [_request(path, photo) for photo in photos]
    turns, seconds = iter(range(count)), []

    async def keep_sending(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for turn in turns:
            start = time.perf_counter()
            writer.write(requests[turn % len(requests)])
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(_LENGTH.search(head)[1]))
            if not head.startswith(b"HTTP/1.1 200") or b'"detections"' not in body:
                raise RuntimeError(f"no result: {head[:40]} {body[:300]}")
            seconds.append(time.perf_counter() - start)
        writer.close()

    async def send_all():
        await asyncio.gather(*(keep_sending(ports[turn % len(ports)]) for turn in range(concurrency)))

    start = time.perf_counter()
    uvloop.run(send_all())
    return Measured(count / (time.perf_counter() - start), seconds)


def _request(path, photo):
    part = b'Content-Disposition: form-data; name="image"; filename="photo.jpg"\r\nContent-Type: image/jpeg\r\n'
    body = b"--%b\r\n%b\r\n%b\r\n--%b--\r\n" % (_BOUNDARY, part, photo, _BOUNDARY)
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
        f"Content-Type: multipart/form-data; boundary={_BOUNDARY.decode()}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body

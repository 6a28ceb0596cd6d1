"""A webhook receiver on a loopback port."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook


class Received(NamedTuple):
    body: bytes
    headers: dict
    path: str

    def verified(self, secret):
        return Webhook(secret).verify(self.body, self.headers)


class Receiver(ThreadingHTTPServer):
    """`answer(handler)` gives a status, or writes an answer of its own and gives None."""

    request_queue_size = 128

    def __init__(self, answer=lambda _: 204, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer, self.requests, self.accepted = answer, [], []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/kenpin"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        request = Received(
            self.rfile.read(length), {name.lower(): text for name, text in self.headers.items()}, self.path
        )
        if len(request.body) < length or not length:
            return  # The sender was killed.
        self.server.requests.append(request)
        with suppress(ConnectionError):
            if status := self.server.answer(self):
                if status < 300:
                    self.server.accepted.append(request)
                self.send_response(status)
                self.end_headers()

    def log_message(self, *_):
        pass

"""A transport that takes the Python client to the in-process service, and can go wrong on the way."""

import httpx


class Network(httpx.MockTransport):
    """`mishap(request)` gives None, a status to answer with, "down", or "lost" for an answer that never arrives."""

    def __init__(self, service, mishap=lambda _: None):
        super().__init__(self._carry)
        self._api, self.mishap, self.carried = service.api, mishap, []

    def _carry(self, request):
        mishap = self.mishap(request)
        if isinstance(mishap, int):
            return httpx.Response(mishap, headers={"Retry-After": "0"}, text="<html>Not now</html>")
        if mishap == "down":
            raise httpx.ConnectError("Connection refused")
        self.carried.append(request)
        answer = self._api.request(
            request.method, str(request.url), headers=request.headers.raw, content=request.content
        )
        if mishap == "lost":
            raise httpx.ReadError("Connection reset")
        return httpx.Response(answer.status_code, headers=answer.headers.raw, content=answer.content)


def in_turn(*mishaps):
    remaining = iter(mishaps)
    return lambda _: next(remaining, None)

"""The real app, database and handlers inside the test's process, where work happens only when the test says so."""

import pkgutil
from contextlib import closing, contextmanager
from functools import cache

from fastapi.testclient import TestClient

from kenpin.cli.wiring import HANDLERS, HTTP_SERVICES
from kenpin.settings import Settings
from kenpin.store import accounts, leases
from kenpin.store.backend import Backend
from kenpin.store.ids import new_id
from kenpin.store.signals import Queue
from kenpin.tasks.local_bus import LocalBus
from kenpin.web.app import create_app
from kenpin.web.throttle import Throttle
from tests.support.models import scene, things
from tests.support.server import ADMIN_KEY


@cache
def _app():
    return create_app(None, [pkgutil.resolve_name(name) for name in HTTP_SERVICES.values()])


class Service:
    def __init__(self, backend, api):
        self.backend, self.db, self.api, self.app = backend, backend.db, api, _app()
        self._handlers = {}

    @classmethod
    @contextmanager
    def running(cls, **settings):
        with closing(LocalBus()) as bus:
            backend = Backend.open(Settings(**settings), bus)
            _app().state.backend, _app().state.throttle = backend, Throttle()
            with closing(backend.db), TestClient(_app(), headers=bearer(ADMIN_KEY)) as api:
                yield cls(backend, api)

    def key(self, role, project=None, name=None, is_person=False):
        """The headers of a new key or person, to pass to a call of `api`."""
        key = accounts.new_key()
        with self.db.write() as connection:
            limit = [project] if project else None
            accounts.create(connection, name or f"{role}-{new_id()}", role, limit, is_person=is_person, key=key)
        return bearer(key)

    def handler(self, queue=Queue.INFERENCE):
        if queue not in self._handlers:
            self._handlers[queue] = pkgutil.resolve_name(HANDLERS[queue])(self.backend)
        return self._handlers[queue]

    def work(self, queue=Queue.INFERENCE):
        """Do all the work that is due in a queue."""
        lease_id, handler = new_id(), self.handler(queue)
        with self.db.write() as connection:
            leases.renew(connection, lease_id, queue, seconds=3600)
        handler.sweep()
        while handler.step(lease_id):
            pass

    def send(self, image, headers=None, **fields):
        return self.api.post("/v1/jobs", files={"image": image}, data=fields, headers=headers)

    def job(self, *pairs, image=None, **fields):
        """A job that the model has answered: `service.job(("red", 0.9), ("blue", 0.3), reference="PO-1")`."""
        response = self.send(image or scene(*things(*pairs)), **fields)
        assert response.status_code == 202, response.text
        self.work()
        return self.api.get(response.headers["Location"]).json()


def bearer(key):
    return {"Authorization": f"Bearer {key}"}

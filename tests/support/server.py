"""A real Kenpin, started by its command: embedded, or distributed if given a database and a Redis."""

import os
import signal
import subprocess
from contextlib import suppress

import httpx

from tests.support.command import KENPIN, environment
from tests.support.daemons import eventually, free_port

ADMIN_KEY = "an-admin-key-for-tests"


class Server:
    """`settings` are Kenpin's, in lower case. `workers` are the Celery workers of a distributed one."""

    def __init__(self, folder, model, *, workers=("inference",), **settings):
        self.data_dir, self.log, self.port = folder / "data", folder / "server.log", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        settings = {"data_dir": self.data_dir, "model": model, "admin_key": ADMIN_KEY} | settings
        self.env = {f"KENPIN_{name.upper()}": value for name, value in settings.items() if value is not None}
        self.api = self.client(ADMIN_KEY)
        self.processes = {}
        self._workers = workers if "redis_url" in settings else ()
        self._started = []

    def __enter__(self):
        try:
            self.start()
            for name in self._workers:
                self.start_worker(name)
            self.wait_for("/readyz")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.api.close()
        for process in self._started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def client(self, key):
        return httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {key}"}, timeout=90, trust_env=False)

    def start(self):
        self.run("serve", "serve", "--port", self.port)
        self.wait_for("/healthz")

    def start_worker(self, name):
        self.run(name, "worker", name)

    def run(self, name, *arguments):
        """Start a command, in a process group of its own, as `processes[name]`."""
        with self.log.open("ab") as log:
            command, env = [KENPIN, *map(str, arguments)], environment(**self.env)
            self.processes[name] = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
        self._started.append(self.processes[name])

    def kill(self, name, with_children=True):
        (os.killpg if with_children else os.kill)(self.processes[name].pid, signal.SIGKILL)
        self.processes[name].wait()

    def wait_for(self, path):
        def answers():
            assert self.processes["serve"].poll() is None, self.log.read_text()
            with suppress(httpx.TransportError):
                return self.api.get(path).is_success

        eventually(answers, 120)

    def submit(self, image, wait=60, **fields):
        response = self.api.post("/v1/jobs", params={"wait": wait}, files={"image": image}, data=fields)
        assert response.is_success, response.text
        return response.json()

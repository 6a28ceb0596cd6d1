"""The servers that are measured. Each is a context that gives the ports and the path to send photos to."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.peer_models import peer_environment, peer_model
from kenpin.vision.cores import usable_cores
from tests.support.daemons import Postgres, Redis, eventually, free_port
from tests.support.server import Server

JOBS = "/v1/jobs?wait=60"


@contextmanager
def kenpin_server(model, distributed=False):
    """With default settings. The data folder is in the checkout, since a temporary one may be held in memory."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(dir=Path(__file__).parents[1], prefix=".bench-")))
        settings = {}
        if distributed:
            postgres, redis = stack.enter_context(Postgres(durable=True)), stack.enter_context(Redis())
            workers = ("inference", "metrics", "delivery")
            settings = {"database_url": postgres.new_database(), "redis_url": redis.url, "workers": workers}
        yield stack.enter_context(Server(folder, model, **settings))


@dataclass(frozen=True)
class Kenpin:
    model: Path
    distributed: bool = False

    def __str__(self):
        return f"Kenpin, {self.model.stem}, {'Celery and PostgreSQL' if self.distributed else 'embedded'}"

    @contextmanager
    def running(self):
        with kenpin_server(self.model, self.distributed) as server:
            yield [server.port], JOBS


@dataclass(frozen=True)
class Peer:
    framework: str
    build: str
    workers: int
    tuned: bool = True

    def __str__(self):
        return f"{self.framework}, {self.build}, {self.workers} worker(s){'' if self.tuned else ', untuned'}"

    @contextmanager
    def running(self):
        """FastAPI's workers each get a port and an equal share of the connections: a perfect, free load balancer."""
        ports = [free_port() for _ in range(self.workers if self.framework == "fastapi" else 1)]
        threads = max(usable_cores() // self.workers, 1) if self.tuned else 0
        command = [sys.executable, "-m", "benchmarks.peer_server", self.framework, peer_model(self.build)]
        options = {"env": peer_environment(), "stdout": subprocess.DEVNULL, "start_new_session": True}
        processes = [
            subprocess.Popen([*command, *map(str, (port, self.workers, threads))], **options) for port in ports
        ]
        try:
            eventually(lambda: all(map(_is_healthy, ports)), 180)
            yield ports, "/predict"
        finally:
            for process in processes:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def _is_healthy(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False, verify=False).is_success

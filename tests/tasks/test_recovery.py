"""Real processes, killed in the middle of a load."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import psutil
import pytest
from sqlalchemy import text

from kenpin.store.database import Database
from tests.support.daemons import eventually
from tests.support.models import expected, scene, things
from tests.support.server import Server

FOUND = things(("red", 0.9), ("blue", 0.6))
SLOW_PHOTO = scene(*FOUND, scale=4)
QUICK = {"inference_workers": 2, "lease_seconds": 2}


@pytest.fixture
def embedded(tmp_path, tiny):
    with Server(tmp_path, tiny, **QUICK) as server:
        yield server


@pytest.fixture
def distributed(tmp_path, tiny, postgres, redis):
    with Server(tmp_path, tiny, database_url=postgres.new_database(), redis_url=redis.url, **QUICK) as server:
        yield server


def query(server, statement):
    url = server.env.get("KENPIN_DATABASE_URL", f"sqlite:///{server.data_dir}/kenpin.db")
    with closing(Database(url)) as db, db.read() as connection:
        return connection.execute(text(statement)).all()


def kill_a_busy_worker(server):
    busy = "SELECT pid FROM leases JOIN jobs ON jobs.lease_id = leases.id"
    victim = psutil.Process(eventually(lambda: query(server, busy))[0].pid)
    assert {parent.pid for parent in victim.parents()} & {process.pid for process in server.processes.values()}
    victim.kill()


def load_during(server, fault):
    """Send jobs until the fault has struck, and check that each acknowledged one ends with one model result."""
    acknowledged, struck = [], []

    def send():
        with suppress(httpx.TransportError):
            while not struck and len(acknowledged) < 300:
                acknowledged.append(server.submit(SLOW_PHOTO, wait=0)["id"])

    with ThreadPoolExecutor(4) as pool:
        senders = [pool.submit(send) for _ in range(4)]
        try:
            eventually(lambda: len(acknowledged) >= 30)
            fault()
        finally:
            struck.append(True)
    for sender in senders:
        sender.result()

    for job_id in acknowledged:
        job = server.api.get(f"/v1/jobs/{job_id}?wait=60").json()
        assert (job["status"], job["result"]["revision"]) == ("done", 1)
        assert job["result"]["detections"] == expected(*FOUND, scale=4)
    assert not query(server, "SELECT job_id FROM revisions WHERE number > 1")


def test_the_embedded_server_loses_nothing_to_kill_9(embedded):
    load_during(embedded, lambda: kill_a_busy_worker(embedded))
    eventually(lambda: len(query(embedded, "SELECT 1 FROM leases WHERE queue = 'inference'")) == 2)

    def kill_the_server(with_children):
        children = psutil.Process(embedded.processes["serve"].pid).children()
        embedded.kill("serve", with_children)
        embedded.start()
        eventually(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))

    load_during(embedded, lambda: kill_the_server(with_children=False))
    load_during(embedded, lambda: kill_the_server(with_children=True))

    embedded.processes["serve"].terminate()
    assert embedded.processes["serve"].wait(30) == 0
    assert not query(embedded, "SELECT 1 FROM leases WHERE queue = 'inference'")


def test_the_distributed_services_lose_nothing_to_kill_9(distributed):
    load_during(distributed, lambda: kill_a_busy_worker(distributed))

    def kill_everything():
        distributed.kill("inference")
        distributed.kill("serve")
        distributed.start_worker("inference")
        distributed.start()

    load_during(distributed, kill_everything)

    distributed.processes["inference"].terminate()
    assert distributed.processes["inference"].wait(30) == 0
    eventually(lambda: distributed.api.get("/readyz").json()["checks"]["inference"] == "down")


def test_losing_redis_loses_nothing(distributed, redis):
    def freeze_and_flush():
        redis.process.send_signal(signal.SIGSTOP)
        assert distributed.submit(SLOW_PHOTO, wait=0)["id"]
        readiness = distributed.api.get("/readyz")
        assert (readiness.status_code, readiness.json()["checks"]["queue"]) == (503, "down")
        time.sleep(1)
        redis.process.send_signal(signal.SIGCONT)
        assert redis.command("flushall")

    load_during(distributed, freeze_and_flush)
    distributed.wait_for("/readyz")

import os
import random
import signal
import threading
import time
from collections import defaultdict
from contextlib import closing

from sqlalchemy import select

from kenpin.store.database import Database
from kenpin.store.tables.core import leases
from tests.support.daemons import eventually
from tests.support.data_sets import zipped
from tests.support.models import scene, things
from tests.support.outcomes import SURE, skip_the_pauses
from tests.support.receiver import Receiver

JOBS = 1_000


def test_each_of_1000_jobs_is_delivered_though_the_receiver_fails_half_the_time_and_the_worker_is_killed_twice(
    server, project
):
    chance, killed, photo = random.Random(1), [], scene(*things(("red", SURE)))
    moments, one_at_a_time = [JOBS // 4, JOBS], threading.Lock()

    def answer(_):
        """Kills while a request is in flight, so the worker is sure to die with a claim."""
        with one_at_a_time:
            if moments and len(receiver.requests) >= moments[0] and (pid := worker()) not in (None, *killed):
                killed.append(pid)
                del moments[0]
                os.kill(pid, signal.SIGKILL)
                return None
        return chance.choice([204, 204, 500, None])  # None hangs up

    def worker():
        with db.read() as connection:
            return connection.scalar(select(leases.c.pid).where(leases.c.queue == "delivery"))

    def all_delivered():
        time.sleep(0.3)
        skip_the_pauses(db)  # The unluckiest of 1,000 fails ten times, whose pauses take minutes.
        return len({request.headers["webhook-id"] for request in receiver.accepted}) >= JOBS

    with closing(Database(f"sqlite:///{server.data_dir}/kenpin.db")) as db, Receiver(answer) as receiver:
        wanted = {"url": receiver.url, "types": ["job.final"]}
        webhook = server.api.post(f"/v1/projects/{project}/webhooks", json=wanted).json()
        archive = zipped({f"{number}.png": photo for number in range(JOBS)})
        server.api.post("/v1/batches", files={"files": archive}, data={"project": project}).raise_for_status()
        eventually(all_delivered, 240)
    server.api.delete(f"/v1/webhooks/{webhook['id']}")

    sent = defaultdict(set)
    for request in receiver.requests:
        event = request.verified(webhook["secret"])
        assert (event["id"], event["data"]["result"]["final"]) == (request.headers["webhook-id"], True)
        sent[event["data"]["id"]].add(request.body)
    assert (len(set(killed)), len(sent), {len(bodies) for bodies in sent.values()}) == (2, JOBS, {1})
    assert len(receiver.requests) > 1.8 * JOBS

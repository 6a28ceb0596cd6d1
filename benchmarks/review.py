"""A claim over HTTP with 100,000 reviews waiting, from the review service in a process of its own.

`python -m benchmarks.review [sqlite] [postgresql]`
"""

import statistics
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from kenpin.store.database import Database
from tests.support.daemons import Postgres
from tests.support.models import scene, things, tiny_model
from tests.support.reviewing import clone_job
from tests.support.server import Server

WAITING = 100_000
OWN_AUDITS = 2000  # of jobs that the reviewer decided, which every claim from the audits has to pass over
CLAIMS = 200
TARGET_MS = 20


def fill(server: Server, url: str | None) -> None:
    photo = scene(*things(("red", 0.9), ("blue", 0.4), ("green", 0.2)))
    server.api.patch("/v1/projects/default/policy", json={"audit_rate": 1}).raise_for_status()
    decided = server.submit(photo)
    answer(server, server.api.post("/v1/reviews/claim").json())
    server.api.patch("/v1/projects/default/policy", json={"audit_rate": 0}).raise_for_status()
    waiting = server.submit(photo)
    server.kill("serve")
    with closing(Database(url or f"sqlite:///{server.data_dir}/kenpin.db")) as db:
        clone_job(db, decided["id"], OWN_AUDITS - 1)
        clone_job(db, waiting["id"], WAITING + CLAIMS - 1)


def answer(server: Server, task: dict) -> None:
    body = {"lease": task["lease"], "objects": task["proposals"]}
    server.api.post(f"/v1/reviews/{task['id']}/submit", json=body).raise_for_status()


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), (time.perf_counter() - start) * 1000


def measure(database: str) -> None:
    with ExitStack() as running:
        folder = Path(running.enter_context(TemporaryDirectory()))
        url = running.enter_context(Postgres(durable=True)).new_database() if database == "postgresql" else None
        model = tiny_model(folder / "tiny.onnx")
        server = running.enter_context(Server(folder, model, database_url=url, inference_workers=1))
        fill(server, url)
        server.run("serve", "serve", "--only", "review", "--port", server.port)
        server.wait_for("/readyz")
        claims, submissions = [], []
        for _ in range(CLAIMS):
            response, milliseconds = timed(server.api.post, "/v1/reviews/claim")
            claims.append(milliseconds)
            submissions.append(timed(answer, server, response.json())[1])
        page, page_ms = timed(server.api.get, "/review/backlog")
        if f"{WAITING:,}" not in page.raise_for_status().text:
            raise RuntimeError("the backlog page does not show what was queued")
    for name, times, target in (("claim", claims, f" (target: under {TARGET_MS} ms)"), ("submit", submissions, "")):
        median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"{database}: {name} median {median:.1f} ms, 95th percentile {slow:.1f} ms{target}")
    print(f"{database}: backlog page {page_ms:.0f} ms")


if __name__ == "__main__":
    for each in sys.argv[1:] or ("sqlite", "postgresql"):
        measure(each)

"""The callers, the reviewer and the observer of a chaos run, and the audit of what they were told."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
from sqlalchemy import text

from kenpin.store.database import Database
from tests.support.models import expected, scene, things

SURE, DOUBTFUL = things(("red", 0.9), ("blue", 0.8)), things(("red", 0.4))
ANSWER = [{"label": "green", "box": [8.0, 8.0, 32.0, 32.0]}]
# What a caller is told to repeat. Any other error is a fault of Kenpin's.
_PASSING = (429, 503, 507)
_PATIENCE_SECONDS = 180


class Load:
    """Callers repeat a call until it is acknowledged, as the documentation tells them to."""

    def __init__(self, stack, receiver):
        self._stack, self._receiver = stack, receiver
        self._photos = {False: scene(*SURE), True: scene(*DOUBTFUL)}
        self._allowance, self._stopping = threading.Semaphore(0), threading.Event()
        self.allowed, self._numbers = 0, iter(range(10**9))
        self.jobs, self.answers, self.complaints, self.statuses = {}, set(), [], Counter()
        self.poisoned, self._events = set(), {}

    def __enter__(self):
        api = self._stack.api
        rules = {"audit_rate": 0, "second_opinion_rate": 0, "lease_seconds": 10}
        api.patch("/v1/projects/default/policy", json=rules).raise_for_status()
        hook = api.post("/v1/projects/default/webhooks", json={"url": self._receiver.url}).raise_for_status()
        self._secret, self._receiver.answer = hook.json()["secret"], self._receive
        reviewer = api.post("/v1/keys", json={"name": "reviewer-1", "role": "reviewer"}).json()["key"]
        self._pool = ThreadPoolExecutor(5)
        self._threads = [self._pool.submit(self._review, reviewer), *(self._pool.submit(self._send) for _ in range(4))]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._pool.shutdown()
        for thread in self._threads:
            thread.result()

    def allow(self, count):
        self.allowed += count
        self._allowance.release(count)

    def submit(self, client, image, key, **params):
        options = {"files": {"image": image}, "headers": {"Idempotency-Key": key}, "params": params}
        return self._insist(client, "POST", "/v1/jobs", **options)

    def _insist(self, client, method, path, **options):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline and not self._stopping.is_set():
            with suppress(httpx.TransportError):
                response = client.request(method, path, **options)
                self.statuses[response.status_code] += 1
                if response.status_code < 500 and response.status_code not in _PASSING:
                    return response
                if response.status_code not in _PASSING:
                    self.complaints.append(f"{method} {path} answered {response.status_code}: {response.text}")
            time.sleep(0.2)
        return None

    def _receive(self, _):
        """Verified as it comes, since a signature is good for five minutes only."""
        event = self._receiver.requests.pop().verified(self._secret)
        self._events[event["id"]] = event
        return 204

    def _send(self):
        with self._stack.client() as client:
            while not self._stopping.is_set():
                if self._allowance.acquire(timeout=0.2):
                    number = next(self._numbers)
                    is_doubtful = number % 10 == 0
                    if response := self.submit(client, self._photos[is_doubtful], f"photo-{number}"):
                        self.jobs[response.raise_for_status().json()["id"]] = is_doubtful
                    time.sleep(0.05)

    def _review(self, key):
        with self._stack.client(key) as client:
            while not self._stopping.is_set():
                claim = self._insist(client, "POST", "/v1/reviews/claim")
                if claim is None or claim.status_code != 200:
                    time.sleep(0.3)
                    continue
                task = claim.json()
                body = {"lease": task["lease"], "objects": ANSWER}
                response = self._insist(client, "POST", f"/v1/reviews/{task['id']}/submit", json=body)
                if response and response.is_success:
                    self.answers.add(task["job_id"])

    def is_settled(self):
        unsettled = "SELECT 1 FROM jobs WHERE status NOT IN ('done', 'failed')"
        undelivered = "SELECT 1 FROM deliveries WHERE state = 'pending'"
        is_told = len(self.jobs) == self.allowed and len(self.answers) >= sum(self.jobs.values())
        return is_told and not query(self._stack, f"{unsettled} UNION ALL {undelivered} LIMIT 1")

    def audit(self):
        """Each promise, and how many jobs break it."""
        rows = {row.id: row for row in query(self._stack, "SELECT id, status, revision, error FROM jobs")}
        authors = Counter(map(tuple, query(self._stack, "SELECT job_id, decided_by FROM revisions")))
        events = self._events
        heard = Counter((event["data"]["id"], event["type"]) for event in events.values())
        results = {
            e["data"]["id"]: e["data"]["result"]["detections"] for e in events.values() if e["type"] == "job.final"
        }
        broken = {
            "every job is acknowledged": self.allowed - len(self.jobs),
            "no job exists that was not acknowledged": len(rows.keys() - self.jobs.keys() - self.poisoned),
            "no call meets an error of Kenpin's own": len(self.complaints),
        }
        checks = {
            "each job is done, with one result of the model": lambda job, _: (
                job in rows and rows[job].status == "done" and authors[job, "model"] == 1
            ),
            "each reviewer's answer is stored once": lambda job, doubtful: (
                authors[job, "reviewer"] == doubtful == (job in self.answers)
            ),
            "each result reaches the webhook as one signed event": lambda job, doubtful: (
                (heard[job, "job.final"], heard[job, "job.provisional"]) == (1, doubtful)
            ),
            "each final result is the right one": lambda job, doubtful: (
                results.get(job) == ([ANSWER[0] | {"confidence": None}] if doubtful else expected(*SURE))
            ),
        }
        broken |= {name: sum(not holds(*job) for job in self.jobs.items()) for name, holds in checks.items()}
        broken["the poison job fails, and the webhook hears of it"] = sum(
            "crashed" not in (rows[job].error or "") or heard[job, "job.failed"] != 1 for job in self.poisoned
        )
        return broken


def query(stack, statement):
    with closing(Database(stack.database_url)) as db, db.read() as connection:
        return connection.execute(text(statement)).all()

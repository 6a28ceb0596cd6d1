import time
from pathlib import Path
from unittest.mock import Mock

import pytest

from kenpin.metrics.quality import upkeep
from kenpin.store import leases, run_queue, runs
from kenpin.store.signals import Queue
from kenpin.tasks.runs import Outcome, Work, perform
from tests.support.daemons import eventually
from tests.support.fixtures import on_both_databases
from tests.support.runs import is_gone

SAMPLE = "tests.tasks.sample"


@pytest.fixture
def handler(service, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setattr(service.handler(Queue.METRICS), "package", SAMPLE)
    with service.db.write() as connection:
        leases.renew(connection, "ours", Queue.METRICS, 3600)
    return service.handler(Queue.METRICS)


def start(service, **parameters):
    with service.db.write() as connection:
        return runs.start(connection, "default", Queue.METRICS, "sample", parameters, author_id=None, is_report=True)


def now(service, run):
    return service.api.get(f"/v1/runs/{run.id}").json()


def test_a_run_that_crashes_is_done_again_at_a_low_priority(service, handler):
    run = start(service, do="crash", times=1)
    service.work(Queue.METRICS)
    done = now(service, run)
    assert (done["status"], done["attempts"], done["files"]) == ("done", 2, ["notes.txt"])
    assert done["result"]["niceness"] >= 10
    file = service.api.get(f"/v1/runs/{run.id}/files/notes.txt")
    assert (file.content, file.headers["content-type"]) == (b"<script>", "application/octet-stream")
    assert service.api.get(f"/v1/runs/{run.id}/files/other.txt").status_code == 404
    assert service.api.post(f"/v1/runs/{run.id}/cancel").status_code == 409


def test_upkeep_goes_on_beside_a_run_and_cancelling_leaves_nothing_of_it(service, handler, monkeypatch):
    run = start(service, do="linger")
    progress = eventually(lambda: handler.step("ours") and now(service, run)["progress"], 60)
    monkeypatch.setattr(upkeep, "sweep", failing := Mock(side_effect=OSError))
    handler.sweep()
    assert (failing.call_count, now(service, run)["status"]) == (1, "running")

    service.api.post(f"/v1/runs/{run.id}/cancel").raise_for_status()
    eventually(lambda: now(service, run)["status"] == "cancelled")
    eventually(lambda: is_gone(progress["done"]) and is_gone(progress["total"]))
    assert not Path(progress["stage"]).exists()
    assert service.api.get("/v1/events").json()["items"] == []


@on_both_databases
def test_a_run_that_keeps_losing_its_worker_fails_and_a_late_result_changes_nothing(service, handler):
    run = start(service, do="nothing")
    for attempt in range(run_queue.MAX_ATTEMPTS):
        with service.db.write() as connection:
            assert run_queue.claim(connection, Queue.TRAINING, "other") is None
            assert run_queue.claim(connection, Queue.METRICS, f"lost-{attempt}").id == run.id
            assert run_queue.claim(connection, Queue.METRICS, "other") is None
        handler.sweep()
    with service.db.write() as connection:
        Outcome({"late": True}).record(connection, run.id, "lost-2")
    failed = now(service, run)
    assert (failed["status"], failed["result"]) == ("failed", None)
    assert "3 times" in failed["error"]
    assert [event["data"]["status"] for event in service.api.get("/v1/events").json()["items"]] == ["failed"]


@on_both_databases
@pytest.mark.parametrize(("do", "shown"), [("refuse", "The photos are  missing."), ("slip", "error of its own")])
def test_only_a_message_meant_for_the_user_becomes_the_error(service, do, shown):
    run = start(service, do=do)
    with service.db.write() as connection:
        claimed = run_queue.claim(connection, Queue.METRICS, "ours")
        perform(SAMPLE, Work(service.backend, claimed, print)).record(connection, run.id, "ours")
    assert shown in now(service, run)["error"]


def test_runs_are_listed_and_cancelled_by_their_projects_administrators_alone(service):
    first, second = start(service), start(service)
    service.api.post("/v1/projects", json={"name": "other"}).raise_for_status()
    for headers in (service.key("reviewer"), service.key("admin", "other")):
        assert service.api.post(f"/v1/runs/{first.id}/cancel", headers=headers).status_code == 403
    assert service.api.post(f"/v1/runs/{first.id}/cancel").json()["status"] == "cancelled"

    def listed(**query):
        return [run["id"] for run in service.api.get("/v1/projects/default/runs", params=query).json()["items"]]

    assert (listed(), listed(status="queued"), listed(cursor=second.id)) == (
        [second.id, first.id],
        [second.id],
        [first.id],
    )


def test_progress_is_told_sparingly_with_the_time_left(monkeypatch):
    clock, told = [0.0], []
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    work = Work(None, None, told.append)
    for _ in work.track("Counting", range(16)):
        clock[0] += 0.125
    work.progress("Writing")
    assert [(each.done, each.seconds_left) for each in told] == [(0, None), (4, 1.5), (8, 1), (12, 0.5), (None, None)]

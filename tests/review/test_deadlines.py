from concurrent.futures import ThreadPoolExecutor

from kenpin.review import deadlines
from kenpin.store import review_sets
from tests.support.audits import audits
from tests.support.daemons import eventually
from tests.support.fixtures import on_both_databases
from tests.support.reviewing import DOUBTFUL, job_now, pass_deadline, pass_time, read, set_policy


@on_both_databases
def test_at_the_deadline_the_models_answer_becomes_final_and_never_looks_reviewed(service, a):
    set_policy(service, audit_rate=1)
    job, task = service.job(DOUBTFUL), a.claim()
    pass_time(service, hours=71)
    assert deadlines.sweep(service.db) == 0
    pass_time(service, hours=2)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(deadlines.sweep, [service.db] * 3))

    ended = job_now(service, job)
    wanted = {"revision": 2, "final": True, "decided_by": "model", "reviewed": False, "author": None}
    assert ended["status"] == "done"
    assert ended["result"].items() >= (wanted | {"detections": job["result"]["detections"]}).items()
    assert ended["result"]["note"].startswith("Unreviewed")
    assert "deadline" in a.submit(task).json()["detail"]
    assert read(service, review_sets.reviewed_images).answers == ()
    assert a.claim()["kind"] == "audit"
    assert read(service, audits)[0].prior_revision == 2


def test_whoever_is_at_work_may_finish_but_cannot_hold_the_job_for_ever(service, a):
    set_policy(service, deadline_hours=0.01)
    finished, left = service.job(DOUBTFUL), service.job(DOUBTFUL)
    first, second = a.claim(), a.claim()
    pass_time(service, minutes=2)
    assert deadlines.sweep(service.db) == 0
    assert a.submit(first).status_code == 200
    assert a.call("renew", second).json()["lease_seconds"] <= 180
    pass_deadline(service)
    assert [job_now(service, job)["result"]["reviewed"] for job in (finished, left)] == [True, False]


def test_an_overdue_review_is_not_handed_out_before_the_sweep(service, a, monkeypatch):
    monkeypatch.setattr(deadlines, "sweep", lambda _: 0)
    service.job(DOUBTFUL)
    pass_time(service, hours=73)
    assert a.claim() is None


def test_the_service_sweeps_by_itself(service):
    set_policy(service, deadline_hours=1e-6)
    job = service.job(DOUBTFUL)
    eventually(lambda: job_now(service, job)["status"] == "done")

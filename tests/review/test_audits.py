import random

import pytest
from scipy.stats import spearmanr
from sqlalchemy import select

from kenpin.store import review_sets
from kenpin.store.tables.jobs import predictions
from kenpin.store.tables.reviews import reviews
from tests.support.audits import audits
from tests.support.fixtures import on_both_databases
from tests.support.reviewing import DOUBTFUL, SURE, drawn, job_now, pass_deadline, read, set_policy


@pytest.fixture
def service(service):
    set_policy(service, audit_rate=1)
    return service


def the_audit(service):
    (audit,) = read(service, audits)
    return audit


def test_jobs_are_drawn_by_their_stored_draw_and_served_regardless_of_doubt(service):
    set_policy(service, audit_rate=0.6, review_below=0)
    random.seed(2)
    for n in range(50):
        service.job(*[("red", 0.5)] * (n % 10))
    with service.db.read() as connection:
        rows = connection.execute(
            select(predictions, reviews.c.rank).outerjoin(reviews, reviews.c.job_id == predictions.c.job_id)
        ).all()
    assert {row.audit_probability for row in rows} == {0.6}
    assert [row.rank is not None for row in rows] == [row.audit_draw < 0.6 for row in rows]
    audited = [row for row in rows if row.rank is not None]
    assert any(row.doubt == 0 for row in audited)
    assert spearmanr([row.rank for row in audited], [row.audit_draw for row in audited]).statistic == pytest.approx(1)


@on_both_databases
def test_an_audit_that_finds_no_error_keeps_its_answer_and_changes_nothing(service, a):
    job = service.job(SURE)
    assert (job["status"], job["result"]["final"]) == ("done", True)
    task = a.answer([{"label": "red", "box": [9, 9, 32, 32]}])
    assert (task["kind"], task["reasons"]) == ("audit", [])
    assert job_now(service, job) == job
    audit = the_audit(service)
    assert (audit.state, audit.prior_revision, audit.auditor) == ("answered", 1, "a")
    assert audit.answer.boxes.tolist() == read(service, review_sets.reviewed_images).boxes.tolist() == [[9, 9, 32, 32]]
    assert a.call("undo", task).is_success
    assert job_now(service, job) == job


def test_an_audit_that_finds_an_error_adds_a_revision_which_an_undo_takes_back(service, a):
    for wrong in ([], drawn(("red", 200)), [{"label": "blue", "box": [8, 8, 32, 32]}]):
        job = service.job(SURE)
        task = a.answer(wrong)
        result = job_now(service, job)["result"]
        assert (result["revision"], result["decided_by"], len(result["detections"])) == (2, "auditor", len(wrong))
    a.call("undo", task)
    result = job_now(service, job)["result"]
    assert (result["revision"], result["final"], result["reviewed"], result["counts"]) == (3, True, False, {"red": 1})


@on_both_databases
def test_a_job_that_a_person_decided_is_audited_afterwards_by_someone_else(service, a, b):
    service.job(DOUBTFUL)
    review = a.claim()
    assert b.claim() is None
    a.submit(review, drawn(("blue", 5)))
    assert a.claim() is None
    task = b.answer(drawn(("green", 5)))
    assert (task["kind"], [each["label"] for each in task["proposals"]]) == ("audit", ["blue"])
    audit = the_audit(service)
    assert (audit.prior_revision, audit.auditor) == (2, "b")
    assert (audit.first_answer.counts(), audit.answer.counts()) == ({"blue": 1}, {"green": 1})
    assert a.call("undo", review).status_code == 409


def test_with_one_reviewer_the_audit_expires_and_the_review_still_scores_the_model(service, a):
    job = service.job(DOUBTFUL)
    a.answer(drawn(("blue", 5)))
    pass_deadline(service)
    audit = the_audit(service)
    assert (audit.state, audit.answer, audit.first_answer.counts()) == ("expired", None, {"blue": 1})
    assert job_now(service, job)["result"]["revision"] == 2


def test_an_undone_review_is_audited_as_it_finally_stands(service, a, b):
    service.job(DOUBTFUL)
    again = a.call("undo", a.answer([], unusable=True)).json()
    assert (b.claim(), the_audit(service).state) == (None, "pending")
    again = a.call("undo", a.submit(again, []) and again).json()
    assert b.claim() is None
    a.submit(again, drawn(("blue", 5)))
    assert [each["label"] for each in b.claim()["proposals"]] == ["blue"]
    assert the_audit(service).first_answer.counts() == {"blue": 1}
    assert a.call("undo", again).status_code == 409


def test_an_unusable_image_is_not_audited(service, a, b):
    service.job(DOUBTFUL)
    a.answer(unusable=True)
    audit = the_audit(service)
    assert (b.claim(), audit.state, audit.unusable, audit.first_answer) == (None, "cancelled", True, None)

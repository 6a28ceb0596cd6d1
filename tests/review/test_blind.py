from concurrent.futures import ThreadPoolExecutor

import pytest

from kenpin.errors import KenpinError
from kenpin.store import review_sets
from kenpin.store.review_opening import open_blind
from tests.support.fixtures import on_both_databases
from tests.support.models import scene, things
from tests.support.outcomes import feed
from tests.support.reviewing import DOUBTFUL, SURE, Reviewer, drawn, job_now, pass_deadline, read, set_policy


@pytest.fixture
def service(service):
    set_policy(service, second_opinion_rate=1)
    return service


def send_blind(service, job, reviewers):
    with service.db.write() as connection:
        return open_blind(connection, job["id"], reviewers)


def disputed(service):
    return [each["job_id"] for each in service.api.get("/v1/reviews/disputes").json()["items"]]


def test_there_are_no_second_opinions_while_there_is_one_reviewer(service, a):
    service.api.post("/v1/projects", json={"name": "dock"})
    Reviewer(service, "elsewhere", "dock")
    service.job(DOUBTFUL)
    assert a.answer()["kind"] == "review"


@on_both_databases
def test_blind_reviewers_are_different_people_and_see_nothing_of_the_model_or_each_other(service, a, b, c):
    job = service.job(DOUBTFUL, ("green", 0.2), expected_counts='{"red": 1}')
    with ThreadPoolExecutor(4) as pool:
        (first,) = filter(None, pool.map(Reviewer.claim, [a] * 4))
    a.submit(first, drawn(("red", 10)))
    assert a.claim() is None
    assert c.claim()["id"] != first["id"]
    a.call("release", a.call("undo", first).json())
    second = b.claim()
    hidden = {"blind": True, "proposals": [], "near_misses": [], "reasons": [], "expected_counts": None, "answer": None}
    assert second["id"] == first["id"]
    assert first.items() >= hidden.items()
    assert second.items() >= hidden.items()
    for path in (f"/v1/reviews/disputes/{job['id']}", "/v1/reviews/export", f"/v1/jobs/{job['id']}/drawn"):
        assert service.api.get(path, headers=b.headers).status_code == 403


@on_both_databases
def test_answers_that_agree_on_an_error_are_fused_and_then_audited_by_a_third(service, a, b, c):
    set_policy(service, audit_rate=1)
    job = service.job(SURE)
    a.answer(drawn(("blue", 10)))
    assert job_now(service, job) == job
    b.answer(drawn(("blue", 12)))
    result = job_now(service, job)["result"]
    assert (result["final"], result["decided_by"], result["note"]) == (True, "reviewer", "Blind answers agreed: a, b.")
    assert [each["box"] for each in result["detections"]] == [[11, 100, 31, 120]]
    assert (a.claim(), b.claim(), c.claim()["kind"]) == (None, None, "audit")
    answers = read(service, review_sets.blind_answers)
    assert [(each.image_id, each.annotator) for each in answers.answers] == [(job["id"], "a"), (job["id"], "b")]


@on_both_databases
def test_a_second_opinion_neither_delays_a_caller_nor_changes_a_result_that_is_right(service, a, b, c):
    set_policy(service, audit_rate=1)
    waiting, sure = service.job(DOUBTFUL), service.job(SURE)
    a.answer(drawn(("blue", 10)))
    answered = job_now(service, waiting)
    assert answered["result"].items() >= {"final": True, "author": "a", "counts": {"blue": 1}}.items()
    assert b.answer(drawn(("blue", 12)))["blind"]
    for each in (a, b):
        each.answer([{"label": "red", "box": [9, 8, 32, 32]}])
    assert (job_now(service, waiting), job_now(service, sure)) == (answered, sure)
    assert [event["type"] for event in feed(service)] == ["job.provisional", "job.final", "job.final"]
    assert read(service, review_sets.reviewed_images).boxes.tolist() == [[12, 100, 32, 120], [9, 8, 32, 32]]
    audits = {task["job_id"]: task["proposals"][0]["label"] for task in (c.claim(), c.claim())}
    assert audits == {waiting["id"]: "blue", sure["id"]: "red"}


def test_reviewers_can_agree_that_an_image_is_empty_or_unusable(service, a, b):
    empty = service.job(SURE)
    assert empty["status"] == "done", "a second opinion does not delay a confident answer"
    a.answer([]), b.answer([])
    unusable = service.job(SURE)
    a.answer(unusable=True), b.answer(unusable=True)
    assert job_now(service, empty)["result"].items() >= {"reviewed": True, "counts": {}}.items()
    assert job_now(service, unusable)["status"] == "failed"
    assert [each.image_id for each in read(service, review_sets.blind_answers).answers] == [empty["id"]] * 2


@on_both_databases
def test_an_administrator_adjudicates_answers_that_differ(service, a, b, c):
    set_policy(service, second_opinion_reviewers=3, audit_rate=1)
    job = service.job(DOUBTFUL)
    url = f"/v1/reviews/disputes/{job['id']}"
    a.answer(drawn(("red", 10), ("red", 50), ("blue", 200)))
    assert service.api.get(url).status_code == 409
    b.answer(drawn(("red", 10), ("red", 50)))
    c.answer(drawn(("red", 10), ("green", 50)))
    assert (disputed(service), job_now(service, job)["result"]["author"]) == ([job["id"]], "a")

    dispute = service.api.get(url).json()
    assert dispute["agreed"] == drawn(("red", 10))
    differences = {each["outcome"]: (each["kinds"], each["consensus"]) for each in dispute["differences"]}
    assert differences == {"kept": (["label"], drawn(("red", 50))[0]), "dropped": (["presence"], None)}
    assert service.api.get(dispute["image_url"]).headers["Content-Type"] == "image/jpeg"

    result = service.api.post(f"{url}/decide", json={"objects": drawn(("green", 50))}).json()["result"]
    assert (result["decided_by"], result["author"], result["counts"]) == ("adjudicator", "admin", {"green": 1})
    assert service.api.post(f"{url}/decide", json={"objects": []}).status_code == 409
    assert disputed(service) == []
    assert service.api.post("/v1/reviews/claim").status_code == 204, "nobody audits their own decision"
    assert Reviewer(service, "d").claim()["kind"] == "audit"
    assert read(service, review_sets.reviewed_images).boxes.tolist() == [[50, 100, 70, 120]]


def test_an_undo_works_alike_whether_the_answers_agreed_or_not(service, a, b):
    job = service.job(DOUBTFUL)
    first = a.answer(drawn(("red", 10)))
    task = b.call("undo", b.answer(drawn(("red", 10)))).json()
    assert job_now(service, job)["result"].items() >= {"revision": 2, "author": "a"}.items()
    b.submit(task, unusable=True)
    assert service.api.get(f"/v1/reviews/disputes/{job['id']}").json()["differences"] == []
    task = b.call("undo", task).json()
    assert disputed(service) == []
    b.submit(task, drawn(("red", 10)))
    first = a.call("undo", first).json()
    assert job_now(service, job)["result"].items() >= {"final": False, "reviewed": False}.items()
    a.submit(first, drawn(("red", 11)))
    assert (job_now(service, job)["status"], disputed(service)) == ("done", [])


def test_an_undo_takes_back_the_correction_that_the_answers_made(service, a, b):
    job = service.job(SURE)
    first, _ = a.answer([]), b.answer([])
    assert job_now(service, job)["result"]["counts"] == {}
    a.call("undo", first)
    assert job_now(service, job)["result"].items() >= {"final": True, "reviewed": False, "counts": {"red": 1}}.items()


@on_both_databases
def test_the_deadline_keeps_a_lone_answer_and_frees_the_caller_of_a_dispute(service, a, b):
    set_policy(service, second_opinion_rate=0)
    argued = service.job(DOUBTFUL)
    send_blind(service, argued, 2)
    a.answer(drawn(("red", 10))), b.answer([])
    assert job_now(service, argued)["status"] == "in_review"
    set_policy(service, second_opinion_rate=1)
    lone = service.job(DOUBTFUL)
    a.answer(drawn(("blue", 10)))
    unseen = service.job(DOUBTFUL)
    pass_deadline(service)
    results = [job_now(service, job)["result"] for job in (argued, lone, unseen)]
    assert [(each["final"], each["author"]) for each in results] == [(True, None), (True, "a"), (True, None)]
    assert (disputed(service), b.claim()) == ([argued["id"]], None)
    assert service.api.post(f"/v1/reviews/disputes/{argued['id']}/decide", json={"objects": []}).is_success


@on_both_databases
def test_a_job_can_be_sent_blind_to_named_people_before_the_model_has_answered(service, a, b, c):
    set_policy(service, second_opinion_rate=0)
    job = service.send(scene(*things(DOUBTFUL))).json()
    with pytest.raises(KenpinError, match="two different"):
        send_blind(service, job, ["a", "a"])
    assert send_blind(service, job, ["a", "b"])
    assert not send_blind(service, job, 2)
    assert a.claim() is None
    service.work()
    assert c.claim() is None
    assert a.answer([])["blind"]
    assert b.answer([])["blind"]
    assert job_now(service, job)["status"] == "done"


def test_whoever_has_seen_the_proposals_never_answers_blind(service, a, b, c):
    set_policy(service, second_opinion_rate=0)
    job, seen = service.job(DOUBTFUL), a.claim()
    assert not send_blind(service, job, ["a", "b"])
    assert send_blind(service, job, 2)
    assert a.submit(seen).status_code == 409
    assert (a.claim(), b.claim()["blind"], c.claim()["blind"]) == (None, True, True)

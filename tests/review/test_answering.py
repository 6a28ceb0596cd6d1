import json
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from kenpin.store import review_sets
from kenpin.store.tables.reviews import answers
from tests.support.fixtures import on_both_databases
from tests.support.reviewing import DOUBTFUL, drawn, job_now, read, set_policy


def stored(service):
    with service.db.read() as connection:
        return connection.execute(select(answers).order_by(answers.c.id)).all()


@on_both_databases
def test_an_answer_becomes_the_final_revision_and_submitting_twice_stores_one(service, a):
    job, task = service.job(DOUBTFUL), a.claim()
    with ThreadPoolExecutor(4) as pool:
        receipts = list(pool.map(lambda _: a.submit(task, drawn(("blue", 5)), seconds=3.5).json(), range(4)))
    assert sorted(each["repeated"] for each in receipts) == [False, True, True, True]
    assert a.submit(task, drawn(("red", 5))).status_code == 409, "another answer is not dropped in silence"
    assert [(row.id, row.seconds, row.found_error) for row in stored(service)] == [
        (receipts[0]["answer_id"], 3.5, True)
    ]
    job = job_now(service, job)
    wanted = {"revision": 2, "final": True, "decided_by": "reviewer", "author": "a", "reviewed": True}
    assert job["status"] == "done"
    assert job["result"].items() >= wanted.items()
    assert job["result"]["detections"] == [{"label": "blue", "confidence": None, "box": [5, 100, 25, 120]}]


def test_swapped_corners_become_a_normal_box_and_boxes_are_clipped(service, a):
    job = service.job(DOUBTFUL)
    a.answer([{"label": "red", "box": box} for box in ([50, 60.5, 10, 20], [-5, 200, 400, 300])])
    boxes = [each["box"] for each in job_now(service, job)["result"]["detections"]]
    assert boxes == [[10, 20, 50, 60.5], [0, 200, 320, 256]]


def test_a_bad_answer_is_refused_with_its_cause_and_can_be_sent_again(service, a):
    service.job(DOUBTFUL)
    task = a.claim()
    for objects, cause in [
        ([{"label": "red", "box": [0, 0, float("nan"), 5]}], "finite"),
        ([{"label": "red", "box": [5, 5, 5, 50]}], "no area"),
        ([{"label": "red", "box": [400, 5, 450, 50]}], "no area inside the 320 x 256"),
        (drawn(("mauve", 5)), "'mauve' is not a label"),
        (drawn(("red", 5)) * 5001, "at most 5000"),
        (None, "give `objects`"),
    ]:
        body, headers = json.dumps({"lease": task["lease"], "objects": objects}), {"Content-Type": "application/json"}
        response = service.api.post(f"/v1/reviews/{task['id']}/submit", content=body, headers=a.headers | headers)
        assert response.status_code == 422
        assert cause in response.json()["detail"]
    assert not stored(service)
    assert a.submit(task, drawn(("Red", 5))).status_code == 200
    assert stored(service)[0].objects == drawn(("red", 5))


def test_a_label_retired_while_a_review_is_open_is_kept(service, a):
    job = service.job(DOUBTFUL)
    set_policy(service, extra_labels=["dent"])
    task = a.claim()
    set_policy(service, extra_labels=[], labels=["green"])
    assert a.submit(task, drawn(("dent", 5), ("red", 50), ("blue", 90))).status_code == 200
    assert job_now(service, job)["result"]["counts"] == {"blue": 1, "dent": 1, "red": 1}

    service.job(("green", 0.4))
    assert a.submit(a.claim(), drawn(("dent", 5))).status_code == 422


@on_both_databases
def test_an_unusable_image_fails_its_job_and_is_no_count_of_zero(service, a):
    job = service.job(DOUBTFUL)
    task = a.answer([], unusable=True, note="lens cap")
    failed = job_now(service, job)
    assert (failed["status"], failed["error"]) == ("failed", "A person found the image unusable: lens cap")
    assert not (failed["result"] and (failed["result"]["final"] or failed["result"]["reviewed"]))
    assert read(service, review_sets.reviewed_images).answers == ()

    again = a.call("undo", task).json()
    assert again["answer"] == {"objects": None, "unusable": True, "note": "lens cap"}
    assert job_now(service, job).items() >= {"status": "in_review", "error": None}.items()


@on_both_databases
def test_undo_hands_the_review_back_and_erases_nothing(service, a, b):
    job = service.job(DOUBTFUL)
    task = a.answer(drawn(("blue", 5)))
    assert b.call("undo", task).status_code == 409
    again = a.call("undo", task).json()
    assert (again["answer"]["objects"], again["proposals"]) == (drawn(("blue", 5)), task["proposals"])
    undone = job_now(service, job)
    assert undone["status"] == "in_review"
    assert undone["result"].items() >= {"revision": 3, "final": False, "reviewed": False, "counts": {"red": 1}}.items()
    assert b.claim() is None
    assert a.submit(task, drawn(("blue", 5))).status_code == 409, "a late repeat must not bring the answer back"

    a.submit(again, drawn(("green", 5)))
    assert job_now(service, job)["result"].items() >= {"revision": 4, "counts": {"green": 1}}.items()
    assert [row.objects[0]["label"] for row in stored(service)] == ["blue", "green"]


def test_only_the_last_submission_can_be_undone(service, a):
    service.job(DOUBTFUL)
    service.job(DOUBTFUL)
    first, second = a.answer(), a.answer()
    assert [a.call("undo", task).status_code for task in (first, second, second, first)] == [409, 200, 409, 200]

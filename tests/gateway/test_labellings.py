import json
import zipfile
from io import BytesIO

import pytest

from kenpin.review import deadlines
from tests.support.data_sets import MISSED, SEEN, objects, photos, zipped
from tests.support.fixtures import on_both_databases
from tests.support.models import scene, things
from tests.support.reviewing import DOUBTFUL, SURE, Reviewer, set_policy
from tests.support.runs import do_runs

DRAWN = objects(SEEN[0])


@pytest.fixture
def reviewers(service):
    return [Reviewer(service, name) for name in ("reviewer-1", "reviewer-2")]


def upload_photos(service, files):
    sent = {"files": ("photos.zip", zipped(files))}
    return service.api.post("/v1/projects/default/labelling-photos", files=sent, data={"name": "dock"}).json()


def start(service, batch, **body):
    return service.api.post("/v1/projects/default/labellings", json={"batch_id": batch["id"], **body})


def labelling_of(service, files, **body):
    batch = upload_photos(service, files)
    service.work()
    return f"/v1/labellings/{start(service, batch, **body).raise_for_status().json()['id']}"


def frozen(service, url):
    service.api.post(f"{url}/freeze").raise_for_status()
    do_runs(service)
    labelling = service.api.get(url).json()
    assert labelling["status"] == "frozen", labelling["run"]
    dataset = service.api.get(f"/v1/datasets/{labelling['dataset_id']}").json()
    with zipfile.ZipFile(BytesIO(service.api.get(f"/v1/datasets/{dataset['id']}/file").content)) as archive:
        records = map(json.loads, archive.read("annotations.jsonl").splitlines())
        return dataset, {record["image"].removeprefix("images/"): record["objects"] for record in records}


@on_both_databases
def test_photos_become_a_test_set_of_what_people_settled(service, reviewers):
    set_policy(service, audit_rate=1, second_opinion_rate=1)
    url = labelling_of(service, photos(4) | {"notes.pdf": b"%PDF-"}, reviewers=[each.name for each in reviewers])
    one, two = reviewers
    for answer in (DRAWN, [], DRAWN):
        task = one.answer(answer)
        assert (task["blind"], task["proposals"], task["near_misses"]) == (True, [], [])
    one.answer([], unusable=True)
    assert one.claim() is None
    assert service.api.get(url).json()["reviewers"] == [
        {"name": "reviewer-1", "answered": 4, "waiting": 0},
        {"name": "reviewer-2", "answered": 0, "waiting": 4},
    ]
    assert "still wait" in service.api.post(f"{url}/freeze").json()["detail"]

    disputed = [two.answer(answer) for answer in (DRAWN, [], [*DRAWN, MISSED])][-1]
    two.answer([], unusable=True)
    assert "in dispute" in service.api.post(f"{url}/freeze").json()["detail"]
    decision = {"objects": [MISSED]}
    service.api.post(f"/v1/reviews/disputes/{disputed['job_id']}/decide", json=decision).raise_for_status()
    assert service.api.get(url).json()["status"] == "ready"

    dataset, labels = frozen(service, url)
    assert labels == {"0.png": DRAWN, "1.png": [], "2.png": [MISSED]}
    assert dataset["labelled_by"] == "reviewer-1, reviewer-2, blind; agreed on 2 photos; 1 adjudicated by admin"
    assert dataset["contents"]["notices"] == ["Photos left out as unusable: 2 of 5."]
    assert service.api.post(f"{url}/freeze").json()["dataset_id"] == dataset["id"]
    assert service.api.get("/v1/projects/default/datasets").json()["items"] == [dataset]

    assert service.api.get("/v1/events").json()["items"] == []
    assert service.api.get("/v1/projects/default/counts").json()["items"] == []
    assert Reviewer(service, "reviewer-3").claim() is None


@on_both_databases
def test_what_a_deadline_settles_never_gets_into_the_test_set(service, reviewers):
    """Of a batch of real jobs, one photo has two answers, one has one, and one is left to the model."""
    set_policy(service, audit_rate=0)
    batch = service.api.post("/v1/batches", files={"files": ("photos.zip", zipped(photos(3)))}).json()
    service.work()
    url = f"/v1/labellings/{start(service, batch).json()['id']}"
    for reviewer in (*reviewers, reviewers[0]):
        reviewer.answer(DRAWN)
    service.api.post(f"{url}/stop").raise_for_status()
    deadlines.sweep(service.db)
    jobs = service.api.get("/v1/jobs").json()["items"]
    assert (jobs[0]["status"], jobs[0]["result"]["decided_by"]) == ("in_review", "model")

    dataset, labels = frozen(service, url)
    assert labels == {"0.png": DRAWN}
    assert dataset["contents"]["notices"] == ["Photos left out for too few answers: 2 of 3."]


def batch_of(service, *pairs):
    batch = service.api.post("/v1/batches", files={"files": ("0.png", scene(*things(*pairs)))}).json()
    service.work()
    return batch


@pytest.mark.parametrize("answered_first", [False, True])
def test_stopping_gives_a_waiting_caller_its_review_back(service, reviewers, answered_first):
    set_policy(service, audit_rate=0)
    batch = service.api.post("/v1/batches", files={"files": ("0.png", scene(*things(DOUBTFUL)))}).json()
    if answered_first:
        service.work()
    url = f"/v1/labellings/{start(service, batch).json()['id']}"
    service.work()
    service.api.post(f"{url}/stop").raise_for_status()
    deadlines.sweep(service.db)
    assert service.api.get("/v1/jobs").json()["items"][0]["status"] == "in_review"
    assert reviewers[0].answer(DRAWN)["blind"] is False
    assert service.api.get("/v1/jobs").json()["items"][0]["result"]["author"] == "reviewer-1"


def test_second_opinions_that_upheld_the_model_give_the_photo_their_boxes(service, reviewers):
    set_policy(service, audit_rate=0, second_opinion_rate=1)
    batch = batch_of(service, SURE)
    [found] = service.api.get("/v1/jobs").json()["items"][0]["result"]["detections"]
    tighter = [{"label": found["label"], "box": [found["box"][0] + 1, *found["box"][1:]]}]
    for reviewer in reviewers:
        reviewer.answer(tighter)
    assert frozen(service, f"/v1/labellings/{start(service, batch).json()['id']}")[1] == {"0.png": tighter}


@on_both_databases
def test_a_batch_whose_doubtful_photos_the_reviewers_have_seen_is_refused(service, reviewers):
    set_policy(service, audit_rate=0)
    batch = batch_of(service, DOUBTFUL)
    reviewers[0].answer()
    assert "For 1 of the photos" in start(service, batch, reviewers=["reviewer-1", "reviewer-2"]).json()["detail"]
    assert start(service, batch, reviewers=["admin", "reviewer-2"]).json()["photos"]["waiting"] == 1


def test_test_photos_stay_away_from_clients_exports_and_the_policy_preview(service, reviewers):
    set_policy(service, audit_rate=0)
    url = labelling_of(service, photos(1))
    job_id = [reviewer.answer(DRAWN) for reviewer in reviewers][-1]["job_id"]
    batch, client = {"batch_id": service.api.get(url).json()["batch_id"]}, service.key("client")
    assert service.api.get("/v1/batches", headers=client).json()["items"] == []
    assert service.api.get("/v1/jobs", params=batch, headers=client).json()["items"] == []
    for path in (f"/v1/jobs/{job_id}", f"/v1/jobs/{job_id}/image"):
        assert [service.api.get(path, headers=headers).status_code for headers in (client, None)] == [404, 200]
    assert service.api.post("/v1/projects/default/policy/preview", json={}).json()["jobs"] == 0

    frozen(service, url)
    service.job(image=photos(1)["0.png"], expected_counts='{"red": 9}')
    reviewers[0].answer()
    assert service.api.get("/v1/reviews/export").status_code == 404
    assert service.api.get("/v1/reviews/export", params=batch).status_code == 200


def test_an_answer_taken_back_after_the_request_stops_the_freezing(service, reviewers):
    url = labelling_of(service, photos(1))
    task = [reviewer.answer(DRAWN) for reviewer in reviewers][-1]
    service.api.post(f"{url}/freeze").raise_for_status()
    again = service.api.post(f"/v1/reviews/{task['id']}/undo", headers=reviewers[1].headers).json()
    do_runs(service)
    labelling = service.api.get(url).json()
    assert (labelling["status"], labelling["dataset_id"]) == ("collecting", None)
    assert "taken an answer back" in labelling["run"]["error"]
    reviewers[1].submit(again, DRAWN).raise_for_status()
    assert frozen(service, url)[1] == {"0.png": DRAWN}


def test_a_photo_that_the_model_cannot_read_holds_nothing_up(service, reviewers):
    files = photos(2)
    batch = upload_photos(service, files | {"1.png": files["1.png"][:300]})
    url = f"/v1/labellings/{start(service, batch).json()['id']}"
    service.work()
    for reviewer in reviewers:
        reviewer.answer(DRAWN)
    assert frozen(service, url)[0]["contents"]["notices"] == ["Photos left out as unusable: 1 of 2."]


def test_a_labelling_that_could_not_end_well_is_refused(service, reviewers):
    batch = upload_photos(service, photos(1))
    outsider = service.key("client", name="till")
    assert "Only 3 may review" in start(service, batch, reviewers=4).json()["detail"]
    assert "two different" in start(service, batch, reviewers=["reviewer-1", "reviewer-1"]).json()["detail"]
    assert "may not review" in start(service, batch, reviewers=["reviewer-1", "till"]).json()["detail"]
    assert "no usable photo" in start(service, upload_photos(service, {"a.pdf": b"%PDF-"})).json()["detail"]
    labelling = start(service, batch).json()
    assert start(service, batch).status_code == 409
    for headers in (outsider, reviewers[0].headers):
        assert service.api.get(f"/v1/labellings/{labelling['id']}", headers=headers).status_code == 403

"""What the server does before PyTorch is needed. tests/training/test_worker.py really trains."""

import pytest

from kenpin.reports.training import Base
from kenpin.store import trainings
from kenpin.store.signals import Queue
from kenpin.training import fitting
from tests.support.fixtures import on_both_databases
from tests.support.reviewing import Reviewer, set_policy
from tests.support.runs import do_runs
from tests.support.versions import LEMONS, add_data_set, add_version, fruit

TRAININGS = "/v1/projects/default/trainings"


@pytest.fixture
def ready(service, monkeypatch):
    (folder := service.backend.settings.data_dir / "weights").mkdir()
    (folder / "own.pt").touch()
    monkeypatch.setattr(trainings, "find_spec", lambda _: True)
    monkeypatch.setattr(fitting, "describe", lambda _, name: (Base(name=name, sha256="", labels=["cat"]), "cpu"))
    return service


def checked(service, **asked):
    run = service.api.post(TRAININGS, json={"base": "own.pt", "dry_run": True} | asked).raise_for_status().json()
    do_runs(service, Queue.TRAINING)
    return service.api.get(f"/v1/trainings/{run['id']}").json()


@on_both_databases
def test_reviewed_photos_and_data_sets_are_checked_against_every_test_set(ready):
    scenes = [*fruit(14).items()]
    set_policy(ready, review_below=1, extra_labels=["lemon"], audit_rate=0)
    reviewer = Reviewer(ready, "reviewer-1")
    for _, (photo, truth) in scenes[:5]:
        ready.job(image=photo)
        reviewer.answer(truth)
    ready.job(image=scenes[13][1][0])  # which nobody reviews
    more = add_data_set(ready, dict(scenes[5:12]))
    for test_set in (scenes[:1], scenes[11:13]):
        add_data_set(ready, dict(test_set), frozen=True)

    findings = checked(ready, dataset_ids=[more], reviewed=True)["findings"]
    assert findings["sources"] == ["Reviewed photos", "dock"]
    assert sorted(leak["test_image"] for leak in findings["leaks"]) == ["0.png in dock", "11.png in dock"]
    assert (findings["training_photos"], findings["validation_photos"]) == (8, 2)
    assert (findings["too_few"], findings["forgotten"]) == (sorted(LEMONS), ["blue", "cat"])
    assert len(ready.api.get("/v1/projects/default/models").json()["items"]) == 1


def test_what_cannot_be_trained_is_refused_with_the_reason(ready, tiny):
    def refusal(**asked):
        return ready.api.post(TRAININGS, json=asked).json()["detail"]

    assert "is a test set" in refusal(dataset_ids=[add_data_set(ready, fruit(2), frozen=True)])
    assert "Choose what to learn from" in refusal(reviewed=False)
    for base in ("yolox-nano", "../weights/own.pt", add_version(ready, tiny, LEMONS)):
        assert "cannot be trained" in refusal(base=base)
    assert "Nobody has reviewed a photo" in checked(ready)["error"]


def test_without_the_extra_the_api_and_the_page_say_how_to_get_it(service, monkeypatch):
    monkeypatch.setattr(trainings, "find_spec", lambda _: None)
    response = service.api.post(TRAININGS)
    assert response.status_code == 409
    assert "pip install '.[train]'" in response.json()["detail"]
    assert ".[train]" in service.api.get("/models").text


def test_a_distributed_server_needs_a_living_training_worker(service):
    settings = service.backend.settings.model_copy(update={"redis_url": "redis://"})
    with service.db.read() as connection:
        assert "kenpin worker training" in trainings.why_unavailable(connection, settings)
    service.work(Queue.TRAINING)
    with service.db.read() as connection:
        assert trainings.why_unavailable(connection, settings) is None


def test_only_unfinished_trainings_keep_their_checkpoints(ready):
    kept, cancelled = (ready.api.post(TRAININGS).json()["id"] for _ in range(2))
    ready.api.post(f"/v1/runs/{cancelled}/cancel").raise_for_status()
    for run_id in (kept, cancelled):
        (folder := ready.backend.settings.data_dir / "training" / run_id).mkdir(parents=True)
    ready.handler(Queue.TRAINING).sweep()
    assert [each.name for each in folder.parent.iterdir()] == [kept]

import pytest

from kenpin.reports.training import Recipe
from kenpin.store import registry
from kenpin.vision import near_duplicates
from tests.support.fixtures import on_both_databases
from tests.support.models import LABELS
from tests.support.reviewing import set_policy
from tests.support.runs import do_runs
from tests.support.versions import CONFUSED, LEMONS, add_data_set, add_version, fruit

PROJECT = "/v1/projects/default"


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """Starting the processes that share out the photos would take most of these tests' time."""
    monkeypatch.setattr("kenpin.vision.pool._TOO_FEW_FOR_A_POOL", 100)


@pytest.fixture
def tested(service):
    add_data_set(service, fruit(12), frozen=True)
    return service


def start(service, model_id, **options):
    return service.api.post(f"{PROJECT}/promotions", json={"model_id": model_id} | options)


def finish(service, started):
    do_runs(service)
    return service.api.get(f"/v1/promotions/{started.raise_for_status().json()['id']}").json()


def promote(service, model_id, **options):
    return finish(service, start(service, model_id, **options))


def live(service):
    return service.api.get(PROJECT).json()["model"]["id"]


def answer(service):
    return service.job(("blue", 0.9))["result"]["counts"]


@on_both_databases
def test_a_better_model_is_promoted_and_one_step_rolls_it_back(tested, tiny):
    first, better = live(tested), add_version(tested, tiny, LEMONS)
    policy = set_policy(tested, labels=list(LABELS), extra_labels=["lemon"], per_label={"blue": {"confidence": 0.5}})
    assert answer(tested) == {"blue": 1}

    promotion = promote(tested, better)
    assert promotion["result"]["labels"]["lemon"]["recall"]["value"] == 1
    assert promotion["switch"].items() >= {"kind": "promotion", "model_id": better, "author": "admin"}.items()
    assert answer(tested) == {"lemon": 1}
    fitted = set_policy(tested, audit_rate=0.5)
    assert (fitted["labels"], fitted["extra_labels"], fitted["per_label"]) == (list(LEMONS), ["blue"], {})
    versions = {each["id"]: each for each in tested.api.get(f"{PROJECT}/models").json()["items"]}
    assert [versions[each]["test"]["recall"]["value"] for each in (first, better)] == pytest.approx([2 / 3, 1])

    undo = {"switch_id": promotion["switch"]["id"], "reason": "Too early"}
    assert tested.api.post(f"{PROJECT}/rollback", json=undo).json()["model_id"] == first
    assert answer(tested) == {"blue": 1}
    assert tested.api.get(f"{PROJECT}/policy").json() | {"version": policy["version"]} == policy | {"audit_rate": 0.5}
    assert tested.api.post(f"{PROJECT}/rollback", json=undo).status_code == 409
    assert [each["kind"] for each in tested.api.get(f"{PROJECT}/switches").json()["items"]] == ["rollback", "promotion"]


@on_both_databases
def test_a_worse_model_is_refused_unless_an_administrator_overrides_it_on_record(tested, tiny):
    first, worse = live(tested), add_version(tested, tiny, CONFUSED)
    promotion = promote(tested, worse)
    assert (promotion["result"]["refused"], promotion["switch"], live(tested)) == (True, None, first)
    assert {each["label"] for each in promotion["result"]["verdict"]["regressions"]} == {None, "red", "green"}

    override = f"/v1/promotions/{promotion['id']}/override"
    assert tested.api.post(override, json={"reason": " "}).status_code == 422
    assert tested.api.post(override, json={"reason": "x"}, headers=tested.key("client")).status_code == 403
    switch = tested.api.post(override, json={"reason": "Swapped"}, headers=tested.key("admin", name="a")).json()
    assert switch.items() >= {"kind": "override", "reason": "Swapped", "author": "a", "model_id": worse}.items()
    assert live(tested) == worse
    tested.api.post(f"{PROJECT}/rollback").raise_for_status()
    assert tested.api.post(override, json={"reason": "Again"}).status_code == 409


def test_both_models_are_compared_as_they_are_served(tested, tiny):
    same = add_version(tested, tiny, LABELS)
    set_policy(tested, labels=["red", "green"], per_label={"green": {"confidence": 0.95}})
    compared = promote(tested, same, dry_run=True)
    assert [each["recall"]["value"] for each in compared["result"]["scores"].values()] == pytest.approx([1 / 2] * 2)
    assert [each["precision"]["value"] for each in compared["result"]["scores"].values()] == [1, 1]
    assert (compared["result"]["refused"], compared["switch"]) == (False, None)
    assert promote(tested, same, confidence=0.95)["result"]["refused"]


def test_a_live_model_that_knows_none_of_the_labels_can_be_replaced(service, tiny):
    names = ("bolt", "nut", "gear")
    parts = {
        name: (photo, [each | {"label": label} for each, label in zip(truth, names, strict=True)])
        for name, (photo, truth) in fruit(12).items()
    }
    add_data_set(service, parts, frozen=True)
    promotion = promote(service, add_version(service, tiny, names))
    assert promotion["switch"]
    assert "lacks labels that the live model reports (3): red, green, blue" in " ".join(promotion["result"]["notices"])


def test_a_comparison_that_no_longer_describes_the_project_switches_nothing(tested, tiny):
    first, refused = live(tested), promote(tested, add_version(tested, tiny, CONFUSED))
    started = start(tested, add_version(tested, tiny, LEMONS))
    set_policy(tested, confidence=0.4)
    assert "thresholds or labels changed" in finish(tested, started)["error"]
    assert tested.api.post(f"/v1/promotions/{refused['id']}/override", json={"reason": "x"}).status_code == 409
    assert live(tested) == first


def test_rollbacks_go_back_one_promotion_at_a_time(tested, tiny):
    order = [live(tested), *(add_version(tested, tiny, LEMONS) for _ in range(2))]
    for model_id in order[1:]:
        promote(tested, model_id)
    assert [tested.api.post(f"{PROJECT}/rollback").json().get("model_id") for _ in range(3)] == [*order[1::-1], None]


def test_test_photos_that_a_model_was_trained_on_are_not_scored(tested, tiny):
    scores = promote(tested, add_version(tested, tiny, LABELS), dry_run=True)["result"]["scores"][live(tested)]
    recipe = Recipe(epochs=1, image_size=320, batch=8, whole_network=False, mirror=True, device="cpu")
    made = {"base": "b.pt", "base_sha256": "", "sources": [], "dataset_ids": [], "photos": 2, "photos_sha256": ""}
    trained = add_version(tested, tiny, LEMONS, training=registry.Training(**made, recipe=recipe, validation=scores))

    def saw(count):
        seen = near_duplicates.stack(near_duplicates.thumbnail(photo) for photo, _ in fruit(count).values())
        tested.backend.files.put(registry.thumbnails_key(trained), near_duplicates.to_bytes(seen))
        return promote(tested, trained, dry_run=True)

    result = saw(2)["result"]
    assert (result["scores"][trained]["photos"], result["scores"][trained]["recall"]["value"]) == (10, 1)
    assert "are not scored (2): 0.png, 1.png" in " ".join(result["notices"])
    assert "Every photo of the test set was used in training" in saw(12)["error"]


def test_a_promotion_needs_a_test_set_and_another_model_of_its_project(service, tiny):
    service.api.post("/v1/projects", json={"name": "other"}).raise_for_status()
    theirs = add_version(service, tiny, LEMONS, project="other")
    assert start(service, theirs).status_code == service.api.get(f"{PROJECT}/models/{theirs}/file").status_code == 404
    assert "in service already" in start(service, live(service)).json()["detail"]
    assert "has none. Freeze one" in start(service, add_version(service, tiny, LEMONS)).json()["detail"]

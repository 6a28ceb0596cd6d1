import json

import pytest
from typer.testing import CliRunner

from kenpin.cli import evaluate as command
from kenpin.store import models
from kenpin.vision.detector import Detector
from tests.support.data_sets import MISSED, SEEN, labelled_photos, lines, objects, photos, records, upload, zipped
from tests.support.fixtures import on_both_databases
from tests.support.models import tiny_model
from tests.support.reviewing import set_policy
from tests.support.runs import do_runs

# Two photos are few enough to be done without worker processes.
PHOTOS = 2


@pytest.fixture
def truth(service):
    dataset_id = upload(service.api, labelled_photos(PHOTOS), "dock.zip", labelled_by="<b>a</b>")
    do_runs(service)
    return dataset_id


def start(service, **body):
    return service.api.post("/v1/projects/default/evaluations", json=body or None)


def evaluated(service, **body):
    run_id = start(service, **body).raise_for_status().json()["id"]
    do_runs(service)
    return service.api.get(f"/v1/evaluations/{run_id}").json()


def counts(figures):
    return [figures["overall"][name] for name in ("tp", "fp", "fn")]


def file_of(service, run, name):
    return service.api.get(f"/v1/runs/{run['id']}/files/{name}")


def detections(*seen):
    found = [{"label": thing.label, "box": thing.box, "confidence": thing.score} for thing in seen]
    return lines(records(PHOTOS, objects=found))


@on_both_databases
def test_with_no_options_the_served_model_is_scored_on_the_current_test_set(service, truth):
    assert "no test set" in start(service).json()["detail"]
    dataset = service.api.post(f"/v1/datasets/{truth}/freeze").json()
    run = evaluated(service)
    assert (run["status"], run["subject"], counts(run["result"])) == ("done", truth, [4, 2, 2])

    provenance, model = run["result"]["provenance"], service.api.get("/v1/projects/default").json()["model"]
    assert (provenance["detections"]["name"], provenance["detections"]["sha256"]) == ("tiny", model["sha256"])
    assert "test set, frozen" in provenance["data_set"]
    for name in ("labels_sha256", "photos_sha256"):
        assert provenance[name] == dataset["contents"][name]

    [event] = service.api.get("/v1/events").json()["items"]
    assert (event["type"], event["data"]["id"], event["data"]["status"]) == ("report.finished", run["id"], "done")


def test_the_report_is_sealed_and_equals_the_commands_on_the_downloaded_set(service, truth, tiny, tmp_path):
    run = evaluated(service, dataset_id=truth, iou=0.75, min_recall=0.5, want_precision=0.9)
    page = file_of(service, run, "report.html")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "&lt;b&gt;a&lt;/b&gt;" in page.text

    (tmp_path / "dock.zip").write_bytes(service.api.get(f"/v1/datasets/{truth}/file").content)
    options = f"--model {tiny} --iou 0.75 --min-recall 0.5 --want-precision 0.9 --format json".split()
    printed = json.loads(CliRunner().invoke(command.app, [str(tmp_path / "dock.zip"), *options]).stdout)
    stored = file_of(service, run, "report.json").json()
    assert stored["acceptance"]["verdict"] == "inconclusive"
    assert stored.pop("provenance")["photos_sha256"] == printed.pop("provenance")["photos_sha256"]
    assert stored == printed


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({"confidence": 0.5}, [4, 0, 2]),
        ({"confidence": 0.7, "per_label": {"red": {"confidence": 0.3}}}, [2, 2, 4]),
        ({"per_label": {"red": {"confidence": 0.5}}}, [4, 0, 2]),
        ({"labels": ["red"]}, [2, 2, 0]),
    ],
)
def test_the_detections_counted_are_those_that_a_job_would_get(service, truth, policy, expected):
    set_policy(service, **policy)
    result = evaluated(service, dataset_id=truth)["result"]
    served = service.job(image=photos(1)["0.png"])["result"]["detections"]
    assert counts(result) == expected
    assert sum(expected[:2]) == PHOTOS * len(served)
    assert result["coco"]["ap"] == pytest.approx(1 if "labels" in policy else 2 / 3)


def test_a_label_of_the_policy_is_scored_however_the_truth_spells_it(service):
    lemon = [{"image": "0.png", "objects": [*objects(SEEN[0]), MISSED | {"label": "Lemon"}]}]
    dataset_id = upload(service.api, zipped(photos(1) | {"labels.jsonl": lines(lemon)}), labelled_by="generated")
    do_runs(service)
    set_policy(service, labels=["red"], extra_labels=["lemon"])
    assert counts(evaluated(service, dataset_id=dataset_id)["result"]) == [1, 1, 1]


def test_another_threshold_gives_what_a_new_evaluation_at_it_would(service, truth):
    run = evaluated(service, dataset_id=truth)
    again = file_of(service, evaluated(service, dataset_id=truth, confidence=0.7), "report.json").json()
    scores = service.api.get(f"/v1/evaluations/{run['id']}/scores", params={"confidence": 0.7}).json()
    assert counts(scores) == [2, 0, 4]
    for name in ("overall", "errors", "confusion"):
        assert scores[name] == again[name]
    assert scores["classes"]["green"]["precision"] is None

    assert service.api.delete(f"/v1/evaluations/{run['id']}").status_code == 204
    assert service.api.get(f"/v1/evaluations/{run['id']}/scores?confidence=0.7").status_code == 404
    assert not list(service.backend.files.path(f"runs/{run['id']}").iterdir())


def test_two_models_are_compared_photo_by_photo(service, truth, tmp_path):
    path = tiny_model(tmp_path / "swapped.onnx", labels=("red", "blue", "green"))
    with service.db.write() as connection:
        swapped = models.add(connection, service.backend.files, path, Detector(path).build)
    result = evaluated(service, dataset_id=truth, baseline_model_id=swapped.id)["result"]
    assert result["provenance"]["baseline"]["name"] == "swapped"
    assert result["differences"]["recall"]["value"] == pytest.approx(1 / 3)


def test_uploaded_detections_are_scored_without_photos(service):
    truth = upload(service.api, lines(records(PHOTOS)), "truth.jsonl")
    found = upload(service.api, detections(*SEEN), "vendor.jsonl", detections_on=truth)
    nothing = upload(service.api, b"[]", "none.json", detections_on=truth)
    run = evaluated(service, dataset_id=truth, detections_id=found, baseline_detections_id=nothing, labels=["red"])
    assert counts(run["result"]) == [2, 2, 0]
    assert run["result"]["differences"]["recall"]["value"] == 1
    assert "no photos" in start(service, dataset_id=truth).json()["detail"]
    assert "holds detections" in start(service, dataset_id=found).json()["detail"]


def test_a_coco_result_list_is_read_by_the_ids_of_its_truth(service):
    coco = {
        "images": [{"id": 77, "file_name": "a.png", "width": 99, "height": 99}],
        "categories": [{"id": 5, "name": "cup"}],
        "annotations": [{"id": 1, "image_id": 77, "category_id": 5, "bbox": [1, 1, 9, 9]}],
    }
    results = [{"image_id": 77, "category_id": 5, "bbox": [1, 1, 9, 9], "score": 0.8}]
    truth = upload(service.api, json.dumps(coco), "truth.json")
    found = upload(service.api, json.dumps(results), "results.json", detections_on=truth)
    assert counts(evaluated(service, dataset_id=truth, detections_id=found)["result"]) == [1, 0, 0]


def test_labels_that_do_not_meet_fail_with_both_lists_until_they_are_renamed(service):
    cups = records(PHOTOS, objects=[{"label": "cup", "box": SEEN[0].box}])
    truth = upload(service.api, zipped({"labels.jsonl": lines(cups), **photos(PHOTOS)}))
    failed = evaluated(service, dataset_id=truth)
    assert failed["status"] == "failed"
    assert all(label in failed["error"] for label in ("cup", "red"))
    assert service.api.get(f"/v1/evaluations/{failed['id']}/scores?confidence=0.5").status_code == 409
    assert counts(evaluated(service, dataset_id=truth, rename={"red": "cup"}, labels=["cup"])["result"]) == [2, 2, 0]


def test_a_test_set_whose_file_was_altered_is_not_scored(service, truth):
    service.backend.files.put(f"datasets/{truth}", labelled_photos(1))
    assert "has changed" in evaluated(service, dataset_id=truth)["error"]

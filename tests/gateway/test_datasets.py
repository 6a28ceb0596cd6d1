import hashlib
import json

import pytest
from sqlalchemy import update
from sqlalchemy.exc import IntegrityError

from kenpin.shapes.annotations import Annotations, Answer
from kenpin.store import dataset_contents, datasets
from kenpin.store.ids import new_id, now
from kenpin.store.tables.datasets import datasets as rows
from tests.support.data_sets import labelled_photos, lines, photos, records, upload, zipped
from tests.support.fixtures import on_both_databases
from tests.support.models import scene
from tests.support.runs import do_runs


def read(service, content, filename="set.zip", **fields):
    dataset_id = upload(service.api, content, filename, **fields)
    do_runs(service)
    return service.api.get(f"/v1/datasets/{dataset_id}").json()


def freeze(service, dataset, **body):
    return service.api.post(f"/v1/datasets/{dataset['id']}/freeze", json=body)


def stored_files(service):
    return list(service.backend.files.path("datasets").glob("*"))


@on_both_databases
def test_an_upload_is_read_in_the_background_and_comes_back_byte_for_byte(service):
    content = labelled_photos()
    url = f"/v1/datasets/{upload(service.api, content, '検品 春.zip', labelled_by=' a and b ')}"
    waiting = service.api.get(url).json()
    assert (waiting["status"], waiting["run"]["status"], waiting["contents"]) == ("reading", "queued", None)

    assert [(each.stage, each.total) for each in do_runs(service)][:2] == [
        ("Reading the labels", None),
        ("Checking the photos", 4),
    ]
    dataset = service.api.get(url).json()
    assert (dataset["status"], dataset["name"], dataset["labelled_by"]) == ("ready", "検品 春", "a and b")
    contents = dataset["contents"]
    assert (contents["images"], contents["photos"], contents["labels"]) == (4, 4, {"blue": 4, "green": 4, "red": 4})
    assert contents["sha256"] == hashlib.sha256(content).hexdigest()
    assert service.api.get(f"{url}/file").content == content
    assert service.api.get("/v1/projects/default/datasets").json()["items"] == [dataset]


def test_the_hashes_of_labels_and_photos_do_not_depend_on_the_packing(service):
    one = read(service, labelled_photos())["contents"]
    two = read(service, zipped({**photos(), "other.json": json.dumps(records()[::-1])}))["contents"]
    fewer = read(service, labelled_photos(3))["contents"]
    assert one["sha256"] != two["sha256"]
    for name in ("labels_sha256", "photos_sha256"):
        assert one[name] == two[name] != fewer[name]


@pytest.mark.parametrize(
    ("filename", "content", "cause"),
    [
        ("notes.json", b'{"a": 1}', "notes.json"),
        ("photos.zip", zipped(photos(1)), "photos.zip holds no annotation files"),
        ("set.zip", zipped({"../labels.jsonl": lines(records())}), "points outside the zip"),
        ("set.zip", labelled_photos()[:200], "damaged"),
        ("data.yaml", b"names: [red]\ntrain: images\n", "Zip it together"),
    ],
    ids=["not labels", "no labels", "path", "cut off", "yaml"],
)
def test_a_file_that_cannot_be_used_fails_with_its_cause(service, filename, content, cause):
    dataset = read(service, content, filename)
    assert dataset["status"] == "failed"
    assert cause in dataset["run"]["error"]
    assert "/tmp" not in dataset["run"]["error"]
    assert freeze(service, dataset, labelled_by="a").status_code == 409


def test_a_file_name_is_only_a_name(service):
    dataset = read(service, lines(records()), "../../" + "長" * 200 + ".jsonl")
    assert dataset["status"] == "ready"
    assert set(dataset["filename"].removesuffix(".jsonl")) == {"長"}


@pytest.mark.parametrize("service_settings", [{"max_upload_bytes": 1_000_000}])
def test_an_upload_past_the_limit_is_refused_and_leaves_nothing(service):
    response = service.api.post("/v1/projects/default/datasets", files={"file": ("big.zip", bytes(1_200_000))})
    assert (response.status_code, stored_files(service)) == (413, [])
    assert "1 MB" in response.text


def test_photos_that_are_absent_broken_or_resized_are_named_and_bar_freezing(service):
    files = photos()
    files |= {"0.png": files["0.png"][:300], "1.png": scene(scale=2)}
    del files["2.png"]
    dataset = read(service, zipped({"labels.jsonl": lines(records()), **files}))
    assert dataset["contents"]["photos"] == 1
    broken, resized, absent = dataset["contents"]["notices"]
    assert "0.png" in broken
    assert "1.png (640 x 512, not 320 x 256)" in resized
    assert "2.png" in absent
    assert "photo of every image" in freeze(service, dataset, labelled_by="a").json()["detail"]


def test_several_answers_to_an_image_make_no_test_set(service):
    answers = lines([*records(annotator="a"), *records(annotator="b")])
    dataset = read(service, zipped({"labels.jsonl": answers, **photos()}))
    assert dataset["contents"]["annotators"] == ["a", "b"]
    assert "one answer for each image" in freeze(service, dataset).json()["detail"]


@on_both_databases
def test_a_test_set_says_who_labelled_it_and_never_changes(service):
    first, second = (read(service, labelled_photos()) for _ in range(2))
    assert service.api.get("/v1/projects/default/test-set").status_code == 404
    assert "who labelled it" in freeze(service, second, labelled_by=" ").json()["detail"]
    with pytest.raises(IntegrityError), service.db.write() as connection:
        connection.execute(update(rows).values(frozen_at=now()))

    frozen = freeze(service, second, labelled_by="a").json()
    assert (frozen["status"], frozen["labelled_by"]) == ("frozen", "a")
    assert freeze(service, second, labelled_by="b").json() == frozen
    url = f"/v1/datasets/{second['id']}"
    assert service.api.patch(url, json={"labelled_by": "b"}).status_code == 409
    assert service.api.delete(url).status_code == 409

    service.api.patch(f"/v1/datasets/{first['id']}", json={"labelled_by": "c"}).raise_for_status()
    service.api.post(f"/v1/datasets/{first['id']}/freeze").raise_for_status()
    assert service.api.get("/v1/projects/default/test-set").json()["id"] == first["id"]


@on_both_databases
def test_deleting_leaves_no_file_and_waits_for_runs_that_use_it(service):
    unread = upload(service.api, labelled_photos())
    assert service.api.delete(f"/v1/datasets/{unread}").status_code == 204
    assert do_runs(service) == []

    dataset = read(service, labelled_photos())
    run = service.api.post("/v1/projects/default/evaluations", json={"dataset_id": dataset["id"]}).json()
    assert service.api.delete(f"/v1/datasets/{dataset['id']}").status_code == 409
    service.api.post(f"/v1/runs/{run['id']}/cancel").raise_for_status()
    assert service.api.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
    assert stored_files(service) == []


def test_data_sets_are_for_the_administrators_of_their_project(service):
    dataset = read(service, labelled_photos())
    service.api.post("/v1/projects", json={"name": "other"}).raise_for_status()
    for headers in (service.key("reviewer"), service.key("client"), service.key("admin", "other")):
        for path in (
            f"/v1/datasets/{dataset['id']}/file",
            "/v1/projects/default/datasets",
            f"/datasets/{dataset['id']}",
        ):
            assert service.api.get(path, headers=headers).status_code == 403
    elsewhere = {"dataset_id": dataset["id"]}
    assert service.api.post("/v1/projects/other/evaluations", json=elsewhere).status_code == 404


def test_a_set_made_from_annotations_gives_them_back_and_is_made_once(service):
    photo, dataset_id = scene(), new_id()
    labelled = Annotations.from_columns([Answer("a.png"), Answer("b.png")], [0], ["red"], [[1.5, 2, 30, 40]])
    for _ in range(2):
        made = dataset_contents.create(
            service.backend, dataset_id, "default", "a/b", labelled, lambda _: photo, labelled_by="a", author_id=None
        )
    assert len(service.api.get("/v1/projects/default/datasets").json()["items"]) == 1
    assert datasets.photo_digests(service.backend.files, made) == {hashlib.sha256(photo).hexdigest()}
    with dataset_contents.opened(service.backend, made) as found:
        assert found.annotations.boxes.tolist() == [[1.5, 2, 30, 40]]
        assert [found.photo(each).read_bytes() for each in found.annotations.answers] == [photo, photo]

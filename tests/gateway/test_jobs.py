import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from PIL import Image
from sqlalchemy import text

from tests.support.fixtures import on_both_databases
from tests.support.models import expected, scene, things

pytestmark = on_both_databases

PHOTO = scene(*things(("red", 0.9)))


def stored_images(service):
    return [path for path in service.backend.files.path("images").rglob("*") if path.is_file()]


def test_a_photo_is_acknowledged_as_queued_and_then_answered(service):
    found = things(("red", 0.9), ("red", 0.8), ("blue", 0.7), ("green", 0.1))
    response = service.send(scene(*found), reference="PO-1182", source="dock-3")
    assert (response.status_code, response.json()["status"], response.json()["result"]) == (202, "queued", None)

    service.work()

    job = service.api.get(response.headers["Location"]).json()
    assert (job["status"], job["project"], job["reference"], job["source"]) == ("done", "default", "PO-1182", "dock-3")
    result = job["result"]
    assert result["detections"] == expected(*found, above=0.25)
    assert result["counts"] == {"blue": 1, "red": 2}
    assert (result["final"], result["decided_by"], result["reviewed"]) == (True, "model", False)
    assert (result["width"], result["height"], result["policy_version"]) == (320, 256, 1)
    assert result["model"]["sha256"] == service.api.get("/v1/projects/default").json()["model"]["sha256"]
    assert service.api.get(f"/v1/jobs/{job['id']}/candidates").json()["items"] == expected(*found)
    assert service.api.get(f"/v1/jobs/{job['id']}/revisions").json()["items"] == [result]


def test_a_doubtful_result_is_given_at_once_but_is_not_final(service):
    job = service.job(("red", 0.4))
    assert (job["status"], job["finished_at"], job["result"]["final"]) == ("in_review", None, False)
    assert job["result"]["review_reasons"] == ["low_confidence"]


def test_an_analyst_can_count_detections_in_sql(service):
    service.job(("red", 0.9), ("red", 0.8), ("blue", 0.7))
    query = """SELECT label, count(*), max(x2 - x1) FROM jobs
               JOIN detections ON job_id = id AND detections.revision = jobs.revision GROUP BY label ORDER BY label"""
    with service.db.read() as connection:
        assert connection.execute(text(query)).all() == [("blue", 1, 24), ("red", 2, 24)]


def test_a_wait_that_runs_out_answers_202(service):
    response = service.api.post("/v1/jobs?wait=0.05", files={"image": PHOTO})
    assert (response.status_code, response.json()["status"]) == (202, "queued")


def test_a_repeated_idempotency_key_gives_one_job_even_at_the_same_moment(service):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: service.send(PHOTO, {"Idempotency-Key": "k"}), range(8)))
    assert len({answer.json()["id"] for answer in answers}) == 1
    assert len(stored_images(service)) == 1


def test_an_idempotency_key_is_bound_to_its_request_and_its_project(service):
    key = {"Idempotency-Key": "k"}
    first = service.send(PHOTO, key).json()
    assert service.send(scene(), key).status_code == 409
    assert service.send(PHOTO, key, reference="other").status_code == 409
    service.api.post("/v1/projects", json={"name": "other"})
    assert service.send(PHOTO, key, project="other").json()["id"] != first["id"]


def test_jobs_are_filtered_and_paged_newest_first(service):
    red, blue, doubtful = (
        service.job(("red", 0.9), reference="伝票 '1'"),
        service.job(("blue", 0.9), source="dock"),
        service.job(("red", 0.3), source="dock"),
    )

    def listed(**filters):
        return service.api.get("/v1/jobs", params=filters).json()

    assert listed(label="red")["items"] == [doubtful, red]
    assert listed(reference="伝票 '1'")["items"] == [red]
    assert listed(source="dock", status="done")["items"] == [blue]
    assert listed(status="in_review")["items"] == [doubtful]
    assert listed(since=blue["created_at"], until=doubtful["created_at"])["items"] == [blue]
    assert listed(since=(datetime.fromisoformat(red["created_at"]) + timedelta(days=1)).date())["items"] == []
    first = listed(limit=2)
    assert first["items"] == [doubtful, blue]
    assert listed(limit=2, cursor=first["next_cursor"]) == {"items": [red], "next_cursor": None}
    assert service.api.get("/v1/jobs?staus=done").status_code == 422


def test_the_photo_is_read_by_content_and_served_back_unchanged(service):
    job = service.job(image=('棚 "1".jpg', scene(*things(("red", 0.9)), scale=2), "text/html"))
    stored = service.api.get(f"/v1/jobs/{job['id']}/image")
    assert stored.content == scene(*things(("red", 0.9)), scale=2)
    assert (stored.headers["content-type"], job["filename"][0]) == ("image/png", "棚")
    preview, drawn = (service.api.get(f"/v1/jobs/{job['id']}/{kind}?size=320") for kind in ("preview", "drawn"))
    assert Image.open(io.BytesIO(preview.content)).size == Image.open(io.BytesIO(drawn.content)).size == (320, 256)
    assert preview.content != drawn.content


@pytest.mark.parametrize(
    ("image", "fields", "status", "cause"),
    [
        (b"", {}, 422, "empty"),
        (b"%PDF-1.7", {}, 422, "PDF"),
        (PHOTO, {"project": "nowhere"}, 404, "no project 'nowhere'"),
        (PHOTO, {"refrence": "1"}, 422, "refrence"),
        (PHOTO, {"reference": "a\0b"}, 422, "reference"),
        (PHOTO, {"expected_counts": "red: 2"}, 422, "expected_counts must be JSON"),
        (PHOTO, {"expected_counts": '{"rde": 2}'}, 422, "'rde', which is not a label"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_its_cause_and_stores_nothing(service, image, fields, status, cause):
    response = service.send(image, **fields)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert cause in response.json()["detail"]
    assert not stored_images(service)


def test_expected_counts_forgive_letter_case(service):
    job = service.job(("red", 0.9), expected_counts=json.dumps({"Red": 2}))
    assert (job["expected_counts"], job["result"]["review_reasons"]) == ({"red": 2}, ["count_mismatch"])


def test_a_truncated_photo_fails_alone_and_says_why(service):
    broken, good = service.job(image=PHOTO[: len(PHOTO) // 2]), service.job(("red", 0.9))
    assert (broken["status"], good["status"]) == ("failed", "done")
    assert "damaged" in broken["error"]


@pytest.mark.parametrize(
    "service_settings", [{"max_queued_jobs": 2, "max_image_bytes": 100_000, "max_image_pixels": 100_000}]
)
def test_each_limit_is_named_in_its_refusal(service):
    for size in (100_001, 1_000_000):
        too_long = service.send(PHOTO.ljust(size))
        assert (too_long.status_code, "0.1 MB" in too_long.text) == (413, True)
    too_wide = service.send(scene(scale=2))
    assert (too_wide.status_code, "0.1 megapixels" in too_wide.text) == (413, True)

    assert [service.send(PHOTO, {"Idempotency-Key": key}).status_code for key in "abca"] == [202, 202, 429, 202]
    assert service.send(PHOTO).headers["Retry-After"] == "5"
    service.work()
    assert service.send(PHOTO).status_code == 202

import io
import threading
import time
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryFile

import pytest

from kenpin.errors import StorageFullError
from kenpin.gateway.spool import Spool
from kenpin.store import intake, revisions
from tests.support.data_sets import zipped
from tests.support.fixtures import on_both_databases
from tests.support.models import scene, things
from tests.support.outcomes import DOUBTFUL, SURE, decide, feed

RED, BLUE = scene(*things(("red", SURE))), scene(*things(("blue", DOUBTFUL)))


def send(service, *files, path="/v1/batches", key=None, **fields):
    form = [("files", file) for file in files] + [(name, (None, text)) for name, text in fields.items()]
    return service.api.post(path, files=form, headers={"Idempotency-Key": key} if key else {})


def files_of(service, batch, **query):
    return service.api.get(f"/v1/batches/{batch['id']}/files", params=query).json()["items"]


def job_count(service):
    return len(service.api.get("/v1/jobs", params={"limit": 500}).json()["items"])


@on_both_databases
def test_a_bad_file_fails_alone_and_the_batch_finishes_after_its_last_review(service):
    files = [
        ("りんご.png", RED),
        ("notes.pdf", b"%PDF-1.7"),
        ("cut.png", RED[:100]),
        ("b.png", BLUE),
        ("empty.jpg", b""),
    ]
    response = send(service, *files, reference="PO-1", source="dock-3")
    batch = response.json()
    assert (response.status_code, batch["status"], batch["total"]) == (202, "processing", 5)
    service.work()
    listed = files_of(service, batch)
    assert [file["filename"] for file in listed] == [name for name, _ in files]
    assert [file["status"] for file in listed] == ["done", "refused", "failed", "in_review", "refused"]
    assert [bool(file["error"]) for file in listed] == [False, True, True, False, True]
    assert files_of(service, batch, status="refused", cursor=listed[1]["id"]) == listed[4:]
    assert service.api.get(f"/v1/jobs/{listed[0]['job_id']}").json()["reference"] == "PO-1"
    assert feed(service, type="batch.finished") == []

    decide(service, listed[3], "blue")
    decide(service, listed[3], "red")
    [event] = feed(service, type="batch.finished")
    assert event["data"] == service.api.get(response.headers["Location"]).json()
    assert event["data"]["progress"] == {
        "queued": 0,
        "running": 0,
        "in_review": 0,
        "done": 2,
        "failed": 1,
        "refused": 2,
    }


@pytest.mark.parametrize("service_settings", [{"max_image_bytes": 50_000}])
def test_a_zip_is_unpacked_without_its_clutter_beside_other_files(service):
    clutter = {"__MACOSX/day/._a.png": b"x", "day/.DS_Store": b"x", "day/Thumbs.db": b"x", "day/": b""}
    archive = zipped({"day/a.png": RED, "day/検品.png": RED, "huge.png": RED + bytes(60_000)} | clutter)
    batch = send(
        service, ("first.png", RED), ("photos.bin", archive), ("cut.zip", archive[:200]), ("last.png", RED)
    ).json()
    assert [(file["filename"], file["status"]) for file in files_of(service, batch)] == [
        *((name, "queued") for name in ("first.png", "day/a.png", "day/検品.png")),
        *((name, "refused") for name in ("huge.png", "cut.zip")),
        ("last.png", "queued"),
    ]


def test_a_call_that_cannot_become_a_batch_says_why_and_stores_nothing(service):
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.png", bytes(70_000_000))
    for response, status, words in [
        (send(service, ("bomb.zip", bomb.getvalue())), 413, "times its size"),
        (send(service, ("out.zip", zipped({"../a.png": RED}))), 422, "outside the zip"),
        (send(service, ("empty.zip", zipped({}))), 422, "no files"),
        (send(service, ("a.png", RED), projekt="x"), 422, "projekt"),
        (send(service, ("a.png", RED), project="x"), 404, "no project"),
        (service.api.post("/v1/batches", json={}), 422, "multipart"),
        (
            service.api.post(
                "/v1/batches", content=b"--b\r\n", headers={"content-type": "multipart/form-data; boundary=b"}
            ),
            422,
            "breaks off",
        ),
    ]:
        assert (response.status_code, words in response.json()["detail"]) == (status, True), response.text
    assert service.api.get("/v1/batches").json()["items"] == []


@on_both_databases
def test_a_retry_completes_a_call_that_broke_off_and_adds_nothing_twice(service, monkeypatch):
    files, accept = [("a.png", RED), ("a.png", RED), ("bad", b"?"), ("last.png", BLUE)], intake.accept

    def breaking(backend, image, order):
        if order.filename == "last.png":
            raise StorageFullError
        return accept(backend, image, order)

    with monkeypatch.context() as patch:
        patch.setattr(intake, "accept", breaking)
        assert send(service, *files, key="k").status_code == 507
    service.work()
    assert feed(service, type="batch.finished") == []
    with ThreadPoolExecutor() as pool:
        answers = [response.json() for response in pool.map(lambda _: send(service, *files, key="k"), range(3))]
    assert {(batch["id"], batch["total"]) for batch in answers} == {(answers[0]["id"], 4)}
    assert job_count(service) == 3
    assert send(service, *files[1:], key="k").status_code == 409


def test_an_open_batch_takes_each_file_once_and_finishes_only_when_closed(service):
    path = f"/v1/batches/{send(service, open='true').json()['id']}"
    send(service, ("a.png", RED), path=f"{path}/files")
    assert send(service, ("a.png", RED), ("b.png", RED), path=f"{path}/files").json()["total"] == 2
    service.work()
    assert service.api.get(path).json()["status"] == "open"
    assert [service.api.post(f"{path}/close").json()["status"] for _ in range(2)] == ["finished"] * 2
    assert len(feed(service, type="batch.finished")) == 1
    assert send(service, ("c.png", RED), path=f"{path}/files").status_code == 409


@pytest.mark.parametrize("database", ["postgresql"])
def test_last_jobs_that_end_at_the_same_moment_finish_the_batch_exactly_once(service):
    batch, start = send(service, *((f"{number}.png", RED) for number in range(4))).json(), threading.Barrier(4)

    def end(file):
        with service.db.write() as connection:
            start.wait()
            revisions.fail(connection, file["job_id"], "Unusable.")
            time.sleep(0.05)  # Without the lock, none would see another's end.

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(end, files_of(service, batch)))
    assert [event["data"]["progress"]["failed"] for event in feed(service, type="batch.finished")] == [4]


@pytest.mark.parametrize("service_settings", [{"max_queued_jobs": 60, "max_upload_bytes": 1_000_000}])
def test_a_call_is_taken_whole_or_not_at_all(service):
    files = [(f"{number}.png", RED) for number in range(61)]
    assert send(service, *files).status_code == 413
    assert send(service, ("all.zip", zipped(dict(files)))).status_code == 413
    assert send(service, ("big.png", bytes(1_200_000))).status_code == 413
    assert send(service, *files[:20]).status_code == 202
    busy = send(service, *files[20:])
    assert (busy.status_code, busy.headers["Retry-After"], job_count(service)) == (429, "5", 20)
    assert len(service.api.get("/v1/batches").json()["items"]) == 1
    assert service.send(RED).status_code == 202


def test_thousands_of_files_pass_through_little_memory():
    content = b"\r\n-x" * 5_000
    with TemporaryFile() as file:
        spool = Spool(file, most_files=5_000)
        parser = spool.parser(b"boundary")
        tracemalloc.start()
        for number in range(2_000):
            parser.write(b'--boundary\r\nContent-Disposition: form-data; name="files"; filename="%d"\r\n\r\n' % number)
            parser.write(content + b"\r\n")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        parser.write(b"--boundary--\r\n")
        assert (len(spool.files), spool.files[-1].filename, spool.read(spool.files[1234])) == (2_000, "1999", content)
    assert peak < 2_000 * len(content) / 10

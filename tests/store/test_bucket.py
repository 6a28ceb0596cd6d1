"""Stored files, alike in a folder and on a real S3-compatible server."""

import io
import os
import random

import pytest

from kenpin.errors import KenpinError, StorageError
from kenpin.settings import load_settings
from kenpin.store.files import Files
from tests.support.daemons import free_port
from tests.support.models import expected, scene, things
from tests.support.s3 import S3
from tests.support.server import Server


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(params=["folder", "bucket"])
def files(request, tmp_path):
    if request.param == "folder":
        return Files(tmp_path)
    return request.getfixturevalue("s3").bucket(tmp_path, s3_bucket=f"photos/{tmp_path.name}")


def test_a_worker_that_shares_no_folder_gets_model_and_photo_from_the_bucket(s3, tmp_path, tiny, postgres, redis):
    found, addresses = things(("red", 0.9)), {"database_url": postgres.new_database(), "redis_url": redis.url}
    server = Server(tmp_path, tiny, **addresses, **s3.settings)
    server.start_worker = lambda name: server.run(name, "worker", name, "--data-dir", tmp_path / "elsewhere")
    with server:
        job = server.submit(scene(*found))
        assert job["result"]["detections"] == expected(*found)
        assert server.api.get(f"/v1/jobs/{job['id']}/image").is_success
    assert not list(tmp_path.glob("*/images"))


def test_a_file_is_read_listed_replaced_and_deleted(files):
    large = random.Random(0).randbytes(12_000_000)  # more than one part of an upload
    files.put("runs/1/empty", io.BytesIO())
    files.put("runs/1/report.html", b"first")
    files.put("runs-of-another-kind/large", io.BytesIO(large))
    assert files.get("runs-of-another-kind/large") == files.path("runs-of-another-kind/large").read_bytes() == large
    assert sorted(files.keys("runs")) == ["runs/1/empty", "runs/1/report.html"]
    assert files.get("runs/1/empty") == b""

    assert files.path("runs/1/report.html").read_bytes() == b"first"
    files.put("runs/1/report.html", b"again")
    path = files.path("runs/1/report.html")
    assert (path.name, path.read_bytes(), files.exists("runs/1/report.html")) == ("report.html", b"again", True)

    for _ in range(2):
        files.delete("runs/1/report.html")
    assert not path.exists()
    assert not files.exists("runs/1/report.html")
    assert not files.path("runs/1/report.html").exists()
    with pytest.raises(FileNotFoundError):
        files.get("runs/1/report.html")


def test_a_copy_that_is_no_longer_used_is_removed(s3, tmp_path):
    bucket = s3.bucket(tmp_path)
    for key in ("old", "new"):
        bucket.put(key, b"content")
    old, new = bucket.path("old"), bucket.path("new")
    os.utime(old.parents[1], (0, 0))
    assert s3.bucket(tmp_path).path("new") == new
    assert (old.exists(), new.exists()) == (False, True)


@pytest.mark.parametrize("fault", ["secret", "bucket", "server"])
def test_a_fault_of_the_storage_is_not_taken_for_a_missing_file(s3, tmp_path, fault):
    change = {
        "secret": {"s3_secret_key": "another-secret"},
        "bucket": {"s3_bucket": "another-bucket"},
        "server": {"s3_endpoint": f"http://127.0.0.1:{free_port()}"},
    }
    with pytest.raises(StorageError) as raised:
        s3.bucket(tmp_path, **change[fault]).get("images/1")
    assert "-secret" not in str(raised.value)


def test_a_bucket_without_keys_is_refused():
    with pytest.raises(KenpinError, match="KENPIN_S3_SECRET_KEY"):
        load_settings(s3_bucket="photos")

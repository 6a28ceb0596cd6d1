"""Readiness, the floor of free disk, and request ids."""

import errno
import threading
from contextlib import closing

import pytest
from sqlalchemy import func, select, text

from kenpin.store import readiness
from kenpin.store.database import Database
from kenpin.store.tables.jobs import jobs
from tests.support.models import scene

without_room = pytest.mark.parametrize("service_settings", [{"min_free_bytes": 10**18}])


def down(service):
    response = service.api.get("/readyz", headers={"Authorization": ""})
    names = {name for name, state in response.json()["checks"].items() if state == "down"}
    assert response.status_code == (503 if names else 200)
    return names


def job_count(service):
    with service.db.read() as connection:
        return connection.scalar(select(func.count()).select_from(jobs))


def test_it_is_ready_once_an_inference_worker_lives(service):
    assert down(service) == {"inference"}
    service.work()
    assert down(service) == set()
    assert not list(service.backend.settings.data_dir.glob("probe*"))


@without_room
def test_below_the_floor_of_free_disk_new_jobs_get_507_and_reading_goes_on(service):
    service.work()
    assert down(service) == {"storage"}
    refused = service.send(scene())
    assert (refused.status_code, refused.headers["Content-Type"]) == (507, "application/problem+json")
    assert service.api.get("/v1/jobs").json()["items"] == []


@without_room
def test_a_full_disk_is_not_blamed_on_the_photos_of_a_batch(service):
    assert service.api.post("/v1/batches", files={"images": ("a.png", scene())}).status_code == 507
    assert service.api.get("/v1/batches").json()["items"] == []


def test_an_upload_that_would_pass_the_floor_is_refused_before_it_is_received(service, monkeypatch):
    monkeypatch.setattr(service.backend.files, "free_bytes", lambda: service.backend.settings.min_free_bytes + 10**5)
    sent = [service.api.post("/v1/batches", files={"files": ("a.bmp", bytes(size))}) for size in (10**6, 10**4)]
    assert [each.status_code for each in sent] == [507, 202]


@pytest.mark.parametrize(("code", "status"), [(errno.ENOSPC, 507), (errno.EIO, 503)])
def test_a_photo_that_cannot_be_written_is_not_acknowledged(service, monkeypatch, code, status):
    def fail(_):
        raise OSError(code, "the disk says no")

    monkeypatch.setattr("os.fsync", fail)
    assert service.send(scene()).status_code == status
    assert "storage" in down(service)
    assert (job_count(service), list(service.backend.files.keys("images"))) == (0, [])


def test_a_frozen_store_is_told_in_time_and_holds_one_thread(service, monkeypatch):
    thaw, calls = threading.Event(), []
    service.work()
    monkeypatch.setattr(readiness, "_PATIENCE_SECONDS", 0.3)
    monkeypatch.setattr(service.backend.files, "check", lambda: (calls.append(1), thaw.wait()))
    try:
        assert all("storage" in down(service) for _ in range(2))
        assert len(calls) == 1
    finally:
        thaw.set()


@pytest.mark.parametrize("database", ["postgresql"])
def test_no_request_fails_on_a_connection_that_the_database_closed_earlier(service):
    assert service.send(scene()).status_code == 202
    others = "datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'"
    with closing(Database(service.backend.settings.database_url.get_secret_value())) as db, db.read() as connection:
        assert connection.execute(
            text(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
        ).all()
    assert service.send(scene()).status_code == 202


@pytest.mark.parametrize(("offered", "is_kept"), [("order-17", True), ('a "quoted" one', False), ("x" * 101, False)])
def test_a_job_remembers_its_requests_id(service, offered, is_kept):
    given = service.send(scene(), headers={"X-Request-ID": offered}).headers["X-Request-ID"]
    assert (given == offered) == is_kept
    with service.db.read() as connection:
        assert connection.scalar(select(jobs.c.request_id)) == given

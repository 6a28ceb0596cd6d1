"""A fault of the database or of the storage is never held against a job."""

from contextlib import suppress

import pytest
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from kenpin.errors import StorageError
from kenpin.store import job_queue
from kenpin.store.intake import image_key
from kenpin.store.tables.jobs import jobs
from tests.support.models import scene


def states(service):
    with service.db.read() as connection:
        return connection.execute(select(jobs.c.status, jobs.c.attempts).order_by(jobs.c.id)).all()


def test_outages_of_the_database_do_not_add_up_to_a_failed_job(service, monkeypatch):
    def fail(*_):
        raise OperationalError("COMMIT", None, Exception("the server closed the connection"))

    def begin_outage(*_):
        monkeypatch.setattr(job_queue, "put_back", fail)
        fail()

    service.send(scene())
    for _ in range(job_queue.MAX_ATTEMPTS + 1):
        monkeypatch.setattr("kenpin.inference.handler.record", begin_outage)
        with pytest.raises(OperationalError):
            service.handler().step("a lease that the outage ends")
        monkeypatch.undo()
        service.handler().sweep()
    service.work()
    assert states(service) == [("done", 1)]


def test_jobs_wait_while_their_volume_is_not_mounted(service, tmp_path):
    service.handler()
    service.send(scene())
    folders = [service.backend.files.path(name) for name in ("images", "models")]
    for folder in folders:
        folder.rename(tmp_path / folder.name)
    with pytest.raises(StorageError):
        service.work()
    for folder in folders:
        (tmp_path / folder.name).rename(folder)
    service.work()
    assert states(service) == [("done", 1)]


def test_one_image_that_cannot_be_read_does_not_block_the_queue_for_ever(service):
    first, _ = (service.send(scene()).json()["id"] for _ in range(2))
    stored = service.backend.files.path(image_key(first))
    stored.unlink()
    stored.mkdir()
    for _ in range(20):
        with suppress(OSError):
            service.work()
    assert states(service) == [("failed", 1), ("done", 1)]

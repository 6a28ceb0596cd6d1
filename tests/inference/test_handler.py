import pytest
from sqlalchemy import select

from kenpin.store import job_queue, projects
from kenpin.store.intake import Order, accept, image_key
from kenpin.store.tables.jobs import jobs
from tests.support.fixtures import on_both_databases
from tests.support.models import scene, things

pytestmark = on_both_databases

PHOTO = scene(*things(("red", 0.9)))


def claim_and_vanish(service):
    with service.db.write() as connection:
        return job_queue.claim(connection, "a lease that nobody renews")


def job(service, job_id):
    return service.api.get(f"/v1/jobs/{job_id}").json()


def test_an_image_that_keeps_killing_its_worker_fails_alone(service):
    poison, other = (service.send(PHOTO).json()["id"] for _ in range(2))
    for _ in range(job_queue.MAX_ATTEMPTS):
        assert claim_and_vanish(service).id == poison
        service.handler().sweep()
    service.work()
    assert "crashed" in job(service, poison)["error"]
    assert job(service, other)["status"] == "done"


def test_a_worker_that_was_given_up_for_dead_cannot_add_a_second_result(service):
    job_id = service.send(PHOTO).json()["id"]
    stale = claim_and_vanish(service)
    service.work()
    with service.db.read() as connection:
        service.handler()._answer(stale, projects.get(connection, "default"))
    assert job(service, job_id)["result"]["revision"] == 1


def test_a_single_photo_goes_ahead_of_a_batch(service):
    accept(service.backend, PHOTO, Order(bulk=True))
    single = service.send(PHOTO).json()["id"]
    assert claim_and_vanish(service).id == single


def test_a_fault_of_the_storage_does_not_use_up_attempts(service):
    job_id = service.send(PHOTO).json()["id"]
    stored = service.backend.files.path(image_key(job_id))
    stored.unlink()
    stored.mkdir()
    with pytest.raises(IsADirectoryError):
        service.work()
    with service.db.read() as connection:
        assert connection.execute(select(jobs.c.status, jobs.c.attempts)).one() == ("queued", 0)

    stored.rmdir()
    service.work()
    assert "missing" in job(service, job_id)["error"]

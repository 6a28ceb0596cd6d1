import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from threading import Event, Thread
from unittest import mock

import pytest
from sqlalchemy import update

from kenpin.gateway import cleaning
from kenpin.store import orphans, retention
from kenpin.store.ids import new_id, now
from kenpin.store.intake import image_key
from kenpin.store.tables.events import deliveries
from tests.support.daemons import eventually
from tests.support.fixtures import on_both_databases
from tests.support.installations import no_cleaning  # noqa: F401
from tests.support.models import scene, things
from tests.support.resources import WEBHOOK_URL
from tests.support.reviewing import DOUBTFUL, SURE, Reviewer, clone_job, drawn, set_policy

PHOTO = scene(*things(SURE))


@contextmanager
def sent_at(moment):
    shift, real = int((moment - now()).total_seconds() * 1e9), time.time_ns
    with mock.patch("kenpin.store.ids.time", time_ns=lambda: real() + shift):
        yield


def days_ago(days):
    return sent_at(now() - timedelta(days))


def keep(service, days, **fields):
    return service.api.patch("/v1/projects/default", json={"retention_days": days, **fields}).raise_for_status().json()


def sweep(service):
    return sum(retention.sweep(service.backend, now() + retention.GRACE))


def ids_left(service):
    left = {job["id"] for job in service.api.get("/v1/jobs", params={"limit": 500}).json()["items"]}
    assert set(service.backend.files.keys("images")) == set(map(image_key, left))
    return left


def test_nothing_is_deleted_by_default_or_within_an_hour_of_a_change(service):
    set_policy(service, audit_rate=0)
    with days_ago(4000):
        service.job(SURE)
    assert sweep(service) == 0
    assert keep(service, 30)["retention_days"] == 30
    assert sum(retention.sweep(service.backend, now() + timedelta(minutes=59))) == 0
    assert keep(service, None)["retention_days"] is None
    assert sweep(service) == 0
    for wrong in (0, -1, 1.5, True, 10**9):
        assert service.api.patch("/v1/projects/default", json={"retention_days": wrong}).status_code == 422


@on_both_databases
def test_whole_days_of_the_project_go_and_no_other_projects(service):
    service.api.post("/v1/projects", json={"name": "other"})
    for project in ("default", "other"):
        set_policy(service, project, audit_rate=0)
    midnight = datetime(now().year + 1, 3, 1, 15, tzinfo=UTC)  # in Tokyo
    with sent_at(midnight - timedelta(minutes=5)):
        service.job(SURE)
        service.api.post("/v1/batches", files={"files": ("a.png", PHOTO)})
        kept = [service.job(SURE, project="other")]
    with sent_at(midnight):
        kept.append(service.job(SURE))
    keep(service, 7, time_zone="Asia/Tokyo")
    assert sum(retention.sweep(service.backend, midnight + timedelta(days=7, seconds=-1))) == 0
    assert sum(retention.sweep(service.backend, midnight + timedelta(days=7))) == 2
    assert ids_left(service) == {job["id"] for job in kept}
    assert service.api.get("/v1/batches").json()["items"] == []
    assert datetime.fromisoformat(keep(service, None)["deleted_before"]) == midnight
    assert "Retention has deleted older jobs" in service.api.get("/quality").text


@on_both_databases
def test_what_is_unfinished_is_spared_until_it_is_finished(service):
    one, two = (Reviewer(service, name) for name in "ab")
    with days_ago(40):
        set_policy(service, audit_rate=0, second_opinion_rate=1)
        disputed = service.job(SURE)
        one.answer(drawn(("red", 10)))
        two.answer(drawn(("blue", 90)))
        set_policy(service, audit_rate=1, second_opinion_rate=0)
        audited = service.job(SURE)
        set_policy(service, audit_rate=0)
        in_review, _ = service.job(DOUBTFUL), service.job(SURE)
        service.api.post("/v1/projects/default/webhooks", json={"url": WEBHOOK_URL})
        undelivered, queued = service.job(SURE), service.send(PHOTO).json()
    keep(service, 30)
    assert sweep(service) == 1
    assert ids_left(service) == {job["id"] for job in (disputed, audited, in_review, undelivered, queued)}

    service.work()
    service.api.post(f"/v1/reviews/disputes/{disputed['id']}/decide", json={"objects": []}).raise_for_status()
    one.answer()
    one.answer()
    for state, deleted in (("failed", 1), ("delivered", 4)):  # An audit that finds no error has no event.
        with service.db.write() as connection:
            connection.execute(update(deliveries).values(state=state))
        assert sweep(service) == deleted
    assert ids_left(service) == set()


def test_a_labelling_an_unfinished_batch_and_what_a_training_learns_from_are_spared(service):
    reviewer, _ = (Reviewer(service, name) for name in "ab")
    set_policy(service, audit_rate=0, second_opinion_rate=0)
    with days_ago(40):
        service.job(DOUBTFUL)
        reviewer.answer()
        service.api.post("/v1/batches", files=[("files", PHOTO), ("files", scene(*things(DOUBTFUL)))])
        batch = service.api.post("/v1/projects/default/labelling-photos", files={"files": ("a.png", PHOTO)}).json()
        service.work()
    url = service.api.post("/v1/projects/default/labellings", json={"batch_id": batch["id"]}).raise_for_status().json()
    with service.db.write() as connection:
        connection.exec_driver_sql("UPDATE blind_rounds SET outcome = 'agreed'")
        connection.exec_driver_sql("UPDATE reviews SET state = 'expired' WHERE kind = 'blind'")
    with mock.patch("kenpin.store.trainings.why_unavailable", return_value=None):
        training = service.api.post("/v1/projects/default/trainings", json={}).raise_for_status().json()
    keep(service, 30)
    assert sweep(service) == 0
    service.api.post(f"/v1/runs/{training['id']}/cancel").raise_for_status()
    assert sweep(service) == 1
    assert service.api.get(f"/v1/labellings/{url['id']}").json()["photos"]["agreed"] == 1


def test_each_transaction_is_small_and_turning_it_off_stops_it_at_once(service):
    set_policy(service, audit_rate=0)
    with days_ago(40):
        clone_job(service.db, service.job(SURE)["id"], 249)
    keep(service, 30)
    steps = retention.sweep(service.backend, now() + retention.GRACE)
    assert next(steps) == retention.JOBS_AT_ONCE
    assert service.job(SURE)["status"] == "done"
    keep(service, None)
    assert list(steps) == []
    keep(service, 30)
    assert sweep(service) == 150


@pytest.mark.parametrize("by", ["total", "source", "day"])
def test_the_counts_outlive_the_jobs(service, by):
    set_policy(service, audit_rate=0)
    for days in (12, 10, 0):
        with days_ago(days):
            service.job(SURE, SURE, source="dock-3")
    query = {"by": by, "from": (now() - timedelta(20)).date()}
    before = service.api.get("/v1/projects/default/counts", params=query).raise_for_status().json()
    keep(service, 5)
    assert sweep(service) == 2
    assert sum(group["images"] for group in before["items"]) == 3
    assert service.api.get("/v1/projects/default/counts", params=query).json() == before


def test_quality_leaves_out_the_old_jobs_that_were_spared(service):
    """Here only a wrong result is spared, since its correction cannot be delivered."""
    auditor, quality = Reviewer(service, "reviewer-1"), "/v1/projects/default/quality?days=20"
    set_policy(service, audit_rate=1)
    service.api.post("/v1/projects/default/webhooks", json={"url": WEBHOOK_URL, "types": ["job.corrected"]})
    for days, answer in ((10, None), (10, []), (0, None)):
        with days_ago(days):
            service.job(SURE)
        auditor.answer(answer)
    assert service.api.get(quality).json()["audits"]["drawn"] == 3
    keep(service, 5)
    assert sweep(service) == 1
    report = service.api.get(quality).json()
    assert (report["audits"]["drawn"], report["review"]["jobs"]) == (1, 1)


def orphan_of(service, moment):
    with sent_at(moment):
        service.backend.files.put(key := image_key(new_id()), PHOTO)
    return key


@on_both_databases
def test_a_photo_that_never_got_its_row_goes_a_day_later(service):
    start, files = now() - timedelta(hours=2), service.backend.files
    before_this_database = orphan_of(service, start - timedelta(days=3))
    assert sum(orphans.sweep(service.backend, start)) == 0
    orphan, job = orphan_of(service, now()), service.job(SURE)
    files.put(foreign := f"{orphan}.txt", b"not Kenpin's")
    assert sum(orphans.sweep(service.backend, now() + timedelta(hours=23))) == 0
    assert sum(orphans.sweep(service.backend, now() + timedelta(hours=26))) == 1
    assert set(files.keys("images")) == {before_this_database, image_key(job["id"]), foreign}


def test_the_photos_of_another_database_that_used_the_folder_meanwhile_are_no_orphans(service):
    list(orphans.sweep(service.backend, now() - timedelta(hours=2)))
    service.backend.files.put("images.stamp", new_id().encode())
    theirs = orphan_of(service, now())
    for days in (2, 4):
        assert sum(orphans.sweep(service.backend, now() + timedelta(days))) == 0
    assert service.backend.files.exists(theirs)


def test_the_gateway_cleans_by_itself(service, monkeypatch):
    set_policy(service, audit_rate=0)
    with days_ago(40):
        job = service.job(SURE)
    keep(service, 30)
    monkeypatch.setattr(retention, "GRACE", timedelta(0))
    monkeypatch.setattr(cleaning, "_FIRST_SECONDS", 0)
    cleaner = Thread(target=cleaning.clean_until, args=(stop := Event(), service.backend))
    cleaner.start()
    try:
        eventually(lambda: service.backend.files.exists("images.stamp"))
    finally:
        stop.set()
        cleaner.join()
    assert job["id"] not in ids_left(service)

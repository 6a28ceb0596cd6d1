from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import event

from kenpin.metrics.quality import upkeep
from kenpin.shapes.detections import Detections
from kenpin.store import alerts, projects
from kenpin.store.audit_rates import audit_probability
from kenpin.store.ids import now
from tests.support.audit_history import History
from tests.support.fixtures import on_both_databases
from tests.support.models import scene
from tests.support.reviewing import set_policy

CAN = Detections.from_records([{"label": "red", "confidence": 0.9, "box": [0, 0, 9, 9]}])


def send(service, count, brightness=0.5, source="dock-3", moments=None):
    history = History(service.db, np.random.default_rng())
    look = (brightness, 0.4)
    ids = [history.add(CAN, CAN, moment, source=source, look=look) for moment in moments or [None] * count]
    history.write()
    upkeep.sweep(service.backend, moments and moments[-1])
    return ids


def listed(service, what="alerts", **query):
    return service.api.get(f"/v1/projects/default/{what}", params=query).raise_for_status().json()["items"]


@pytest.fixture
def darkened(service):
    send(service, 200)
    send(service, 100, 0.25)
    return service


@on_both_databases
def test_a_darkened_source_raises_one_alert_with_photos_an_event_and_more_audits(service):
    before = send(service, 200)
    send(service, 200, source="dock-4")
    assert listed(service) == []
    after = send(service, 70, 0.25) + send(service, 230, 0.25)
    [alert] = listed(service, open=True)
    assert alert["summary"].startswith("Early warning for source 'dock-3': brightness went from 50% to 25%.")
    assert set(alert["photos_before"]) < set(before)
    assert set(alert["photos_after"]) < set(after)
    assert [each["data"] for each in service.api.get("/v1/events").json()["items"]] == [alert]
    assert [(each["changed"], each["audit_rate"]) for each in listed(service, "sources")] == [
        (["brightness"], 0.1),
        ([], 0.02),
    ]
    with service.db.read() as connection:
        assert alerts.count_open(connection) == {("default", "drift"): 1}


def test_an_alert_shows_only_the_photos_that_are_still_stored(darkened):
    [alert] = listed(darkened)
    for job_id in alert["photos_before"]:
        darkened.api.delete(f"/v1/jobs/{job_id}").raise_for_status()
    page = darkened.api.get("/quality/alerts").text
    assert [job_id for job_id in alert["photos_before"] + alert["photos_after"] if job_id in page] == alert[
        "photos_after"
    ]
    assert "These photos have been deleted." in page


def test_the_audit_rate_falls_back_after_a_day(service, monkeypatch):
    monkeypatch.setattr(alerts, "AUDITS_RAISED_FOR", timedelta(0))
    send(service, 200, source=None)
    send(service, 100, 0.25, source=None)
    assert [each["source"] for each in listed(service)] == [None]
    with service.db.read() as connection:
        assert audit_probability(connection, projects.get(connection, "default"), None) == 0.02


def test_acknowledging_keeps_the_baseline_so_that_a_repair_raises_no_alert_and_a_relapse_does(darkened):
    seen = darkened.api.post(f"/v1/alerts/{listed(darkened)[0]['id']}/acknowledge").raise_for_status().json()
    assert seen["acknowledged_by"]
    send(darkened, 200, 0.25)
    assert listed(darkened, "sources")[0]["changed"] == ["brightness"]
    send(darkened, 400)
    assert (listed(darkened, open=True), listed(darkened, "sources")[0]["changed"]) == ([], [])
    send(darkened, 100, 0.25)
    assert len(listed(darkened, open=True)) == 1


def test_acknowledging_with_a_new_baseline_makes_the_change_the_norm(darkened):
    darkened.api.post(f"/v1/alerts/{listed(darkened)[0]['id']}/acknowledge", json={"new_baseline": True})
    send(darkened, 200, 0.25)
    assert (listed(darkened, open=True), listed(darkened, "sources")[0]["changed"]) == ([], [])
    send(darkened, 100, 0.5)
    assert "from 25% to 50%" in listed(darkened, open=True)[0]["summary"]


def test_another_projects_administrator_cannot_see_or_acknowledge_an_alert(darkened):
    darkened.api.post("/v1/projects", json={"name": "other"}).raise_for_status()
    address, headers = f"/v1/alerts/{listed(darkened)[0]['id']}", darkened.key("admin", "other")
    assert darkened.api.get(address, headers=headers).status_code == 403
    assert darkened.api.post(f"{address}/acknowledge", headers=headers).status_code == 403


def test_a_new_threshold_changes_results_without_an_alert(service):
    send(service, 200)
    set_policy(service, confidence=0.95)
    send(service, 250)
    assert listed(service) == []


def test_photos_are_followed_in_order_though_one_waits_for_the_model(service):
    service.send(scene(), source="dock-3").raise_for_status()
    send(service, 10)
    assert listed(service, "sources") == []
    service.work()
    for _ in range(2):
        upkeep.sweep(service.backend)
    assert listed(service, "sources")[0]["photos"] == 11


def test_sources_that_send_one_photo_each_raise_nothing_and_are_forgotten(service):
    history = History(service.db, np.random.default_rng(0))
    for number in range(1000):
        history.add(CAN, CAN, source=f"phone-{number}")
    history.write()
    upkeep.sweep(service.backend)
    assert len(listed(service, "sources", limit=500)) == 500
    upkeep.sweep(service.backend, now() + timedelta(days=100))
    assert listed(service) == listed(service, "sources") == []


@on_both_databases
def test_a_source_that_falls_silent_raises_one_alert(service):
    end = now() - timedelta(hours=12)
    send(service, 0, moments=[end - timedelta(minutes=15 * n) for n in reversed(range(15 * 96))])
    for hours in (2, 10, 11):
        upkeep.sweep(service.backend, end + timedelta(hours=hours))
        assert [each["kind"] for each in listed(service)] == ["silence"] * (hours > 2)
    send(service, 1)
    assert not listed(service, "sources")[0]["silent"]


def test_an_idle_sweep_writes_nothing(service):
    send(service, 10)
    statements = []
    event.listen(service.db.engine.__class__, "before_cursor_execute", note := lambda *call: statements.append(call[2]))
    try:
        upkeep.sweep(service.backend)
    finally:
        event.remove(service.db.engine.__class__, "before_cursor_execute", note)
    assert {each.split()[0] for each in statements} == {"SELECT"}

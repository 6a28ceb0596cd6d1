import re

import yaml
from prometheus_client.parser import text_string_to_metric_families

from kenpin.store.intake import Order, accept
from tests.support.fixtures import on_both_databases
from tests.support.models import scene
from tests.support.reference import REPOSITORY


def scrape(service):
    response = service.api.get("/metrics", headers=service.key("client")).raise_for_status()
    families = text_string_to_metric_families(response.text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@on_both_databases
def test_the_metrics_tell_what_waits_and_what_was_done(service):
    service.api.post("/v1/projects/default/webhooks", json={"url": "https://receiver.example/"}).raise_for_status()
    service.job(("red", 0.9))
    service.job(("red", 0.4))
    for bulk in (False, True, True):
        accept(service.backend, scene(), Order(bulk=bulk))

    metrics = scrape(service)
    waiting = {key[1]: value for key, value in metrics.items() if key[0] == "kenpin_queue_waiting"}
    assert waiting == {"inference": 1, "batches": 2, "review": 1, "delivery": 2, "metrics": 0, "training": 0}
    ages = [
        metrics["kenpin_queue_oldest_seconds", name]
        for name in ("delivery", "review", "inference", "batches", "metrics")
    ]
    assert 120 > ages[0] > ages[1] > ages[2] > 0 == ages[4]
    assert metrics["kenpin_recent_events", "default", "job.final"] == 1
    assert 0 < metrics["kenpin_recent_answer_seconds", "0.5"] <= metrics["kenpin_recent_answer_seconds", "0.99"]
    assert (metrics["kenpin_up", "inference"], metrics["kenpin_workers", "delivery"]) == (1, 0)


def test_the_metrics_need_a_key_for_all_projects(service):
    callers = [{"Authorization": ""}, service.key("reviewer"), service.key("client", "default")]
    assert [service.api.get("/metrics", headers=headers).status_code for headers in callers] == [401, 403, 403]


def test_the_alert_rules_use_only_metrics_that_exist(service):
    service.job()
    rules = yaml.safe_load((REPOSITORY / "deploy/alerts.yml").read_text())["groups"][0]["rules"]
    used = {name for rule in rules for name in re.findall(r"kenpin_\w+", rule["expr"])}
    assert set() < used <= {key[0] for key in scrape(service)}


def test_the_page_tells_when_photos_wait_without_a_worker(service):
    service.send(scene())
    page = service.api.get("/status").text
    assert "Not ready" in page
    assert "No worker<" in page
    service.work()
    page = service.api.get("/status").text
    assert "Ready." in page
    assert 'id="workers"' in page

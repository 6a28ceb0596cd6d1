from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import update

from kenpin.metrics.quality import upkeep
from kenpin.shapes.detections import Detections
from kenpin.store import models, projects
from kenpin.store.ids import now
from kenpin.store.tables.jobs import predictions
from kenpin.vision.detector import Detector
from tests.support.audit_history import History
from tests.support.fixtures import on_both_databases
from tests.support.reviewing import set_policy


def found(score, label="red", left=0):
    return Detections.from_records([{"label": label, "confidence": score, "box": [left, 0, left + 9, 9]}])


RIGHT, DOUBTFUL, NOTHING = found(0.99), found(0.6), found(1)[:0]


def audit(service, *kinds, **job):
    """Each kind is a number of jobs, what the model sees in them and the truth."""
    history = History(service.db, np.random.default_rng())
    for count, seen, truth in kinds:
        for _ in range(count):
            history.add(seen, truth, **job)
    history.write()


def offer(service, **query):
    return (
        service.api.get("/v1/projects/default/certification", params={"target": 0.1} | query).raise_for_status().json()
    )


def certify(service, **body):
    return service.api.post("/v1/projects/default/certificates", json={"target": 0.1} | body)


def lapse(service):
    return service.api.get("/v1/projects/default/certificates").json()["items"][0]["lapse"]


@pytest.fixture
def audited(service):
    set_policy(service, audit_rate=1)
    audit(service, (100, RIGHT, RIGHT), (50, DOUBTFUL, NOTHING))
    return service


@pytest.fixture
def certified(audited):
    certify(audited).raise_for_status()
    return audited


@on_both_databases
def test_the_cheapest_certified_policy_is_put_in_force_and_its_certificate_names_build_and_data(audited):
    best = offer(audited)["best"]
    assert (best["max_doubt"], best["audits"], best["wrong"]) == (0.05, 100, 0)
    assert best["accepted"]["value"] == pytest.approx(2 / 3)
    assert certify(audited, policy_version=1).status_code == 409
    certificate = certify(audited).raise_for_status().json()
    policy = audited.api.get("/v1/projects/default/policy").json()
    assert (policy["max_doubt"], policy["review_below"], policy["version"]) == (0.05, 0, certificate["policy_version"])
    assert (certificate["in_force"], certificate["build"]["name"], certificate["data"]["audits"]) == (True, "tiny", 150)
    assert [audited.job(("red", score))["status"] for score in (0.99, 0.6)] == ["done", "in_review"]


def test_with_too_few_audits_it_says_how_many_more_and_that_many_are_enough(service):
    set_policy(service, audit_rate=1)
    audit(service, (20, RIGHT, RIGHT))
    more = offer(service)["more_audits"]
    assert f"about {more} more audits" in certify(service).json()["detail"]
    audit(service, (more - 1, RIGHT, RIGHT))
    assert certify(service).status_code == 409
    audit(service, (1, RIGHT, RIGHT))
    assert certify(service).status_code == 201


def test_an_expired_audit_counts_as_wrong_and_those_that_wait_do_not_spoil_the_earlier_ones(audited):
    audit(audited, (30, RIGHT, RIGHT), audit="open")
    assert (offer(audited)["best"]["wrong"], offer(audited)["data"]["left_waiting"]) == (0, 30)
    audit(audited, (30, RIGHT, RIGHT), audit="expired", moment=now() - timedelta(hours=1))
    assert (offer(audited)["best"], offer(audited)["data"]["unanswered"]) == (None, 30)


def test_a_misplaced_box_is_wrong_by_boxes_but_not_by_counts(service):
    set_policy(service, audit_rate=1)
    audit(service, (100, RIGHT, found(1, left=50)))
    assert "Too many" in certify(service).json()["detail"]
    assert certify(service, wrong_by="counts").status_code == 201


def test_draws_that_only_a_raised_rate_let_in_are_not_used(service):
    set_policy(service, audit_rate=0.1)
    audit(service, (300, RIGHT, RIGHT), rate=1)
    data = offer(service)["data"]
    assert (data["audit_rate"], data["audits"]) == (0.1, pytest.approx(30, abs=25))


def test_candidates_are_replayed_under_new_thresholds_which_count_as_a_new_attempt(audited):
    before = offer(audited, target=0.2)["best"]
    set_policy(audited, confidence=0.7)
    after = offer(audited, target=0.2)
    assert (after["best"]["audits"], after["best"]["wrong"], after["data"]["rule_sets"]) == (150, 0, 2)
    assert after["options"][1]["bound"] > before["bound"]


def test_answers_given_for_fewer_labels_tell_nothing_of_more(service):
    set_policy(service, audit_rate=1, labels=["red"])
    audit(service, (100, RIGHT, RIGHT))
    assert offer(service)["best"]
    set_policy(service, labels=None)
    assert offer(service)["data"]["audits"] == 0


def test_a_certificate_lapses_for_good_with_the_routing_rules_but_not_with_others(certified):
    set_policy(certified, audit_rate=0.5, guidelines="Count the lids too.")
    assert lapse(certified) is None
    set_policy(certified, max_doubt=1)
    set_policy(certified, max_doubt=0.05)
    upkeep.sweep(certified.backend)
    [alert] = certified.api.get("/v1/projects/default/alerts").json()["items"]
    assert alert["summary"] == "The certificate has lapsed: the routing rules have changed."
    assert lapse(certified) == "rules_changed"


def test_a_certificate_lapses_with_the_model_whose_successor_needs_audits_of_its_own(certified, tiny):
    with certified.db.write() as connection:
        other = models.add(connection, certified.backend.files, tiny, replace(Detector(tiny).build, name="other"))
        projects.change(connection, "default", model_id=other.id)
    assert lapse(certified) == "model_changed"
    assert offer(certified)["data"]["audits"] == 0


def test_a_certificate_lapses_when_the_model_runs_at_another_precision(certified):
    with certified.db.write() as connection:
        connection.execute(update(predictions).values(precision="int8"))
    assert lapse(certified) == "model_changed"


@on_both_databases
def test_later_audits_end_a_certificate_and_the_audits_before_them_cannot_bring_it_back(certified):
    audit(certified, (40, RIGHT, RIGHT), (2, RIGHT, NOTHING), (30, DOUBTFUL, NOTHING))
    assert lapse(certified) is None
    audit(certified, (12, RIGHT, NOTHING))
    for minutes in (0, 2):
        upkeep.sweep(certified.backend, now() + timedelta(minutes=minutes))
    raised = certified.api.get("/v1/projects/default/alerts").json()["items"]
    assert [each["lapse"] for each in raised if each["kind"] == "certificate"] == ["contradicted"]
    assert offer(certified, target=0.5)["data"]["audits"] == 0

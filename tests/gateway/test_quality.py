from datetime import timedelta

import numpy as np
import pytest

from kenpin.metrics.quality import upkeep
from kenpin.stats.quality import estimates
from kenpin.store import audit_scores
from kenpin.store.ids import now
from kenpin.web.frame import translations
from tests.support import audited_photos, data_sets
from tests.support.audit_history import History
from tests.support.fixtures import on_both_databases
from tests.support.reviewing import DOUBTFUL, SURE, Reviewer, set_policy
from tests.support.runs import do_runs

MISSED = {"label": "blue", "box": [200, 200, 240, 240]}


def quality(service, **query):
    return service.api.get("/v1/projects/default/quality", params=query).raise_for_status().json()


def values(accuracy):
    return [accuracy[name]["value"] for name in ("precision", "recall", "wrong_images", "count_error")]


def test_without_audits_every_figure_is_undefined_and_the_report_says_how_many_are_needed(service):
    report = quality(service)
    assert report["model"]["precision"] == {"value": None, "interval": None, "reason": estimates.NO_AUDITS}
    assert report["delivered"]["recall"]["reason"] == estimates.NO_AUDITS
    assert report["audits"]["more_needed"] == 72
    assert "72 more" in report["notices"][0]


@on_both_databases
def test_with_one_reviewer_the_model_is_measured_at_once_and_nothing_grades_itself(service):
    set_policy(service, audit_rate=1)
    service.job(SURE, SURE)
    service.job(SURE, DOUBTFUL)
    service.job()
    reviewer = Reviewer(service, "a")
    while task := reviewer.claim():
        sure = [each for each in task["proposals"] if each["confidence"] > 0.5]
        reviewer.submit(task, sure or [MISSED]).raise_for_status()
    report = quality(service)
    assert values(report["model"]) == pytest.approx([3 / 4, 3 / 4, 2 / 3, 2 / 3])
    assert values(report["delivered_by_model"]) == pytest.approx([1, 2 / 3, 1 / 2, 1 / 2])
    for part in ("delivered", "delivered_by_people"):
        assert report[part]["precision"]["reason"] == estimates.NEEDS_SECOND_PERSON
    assert report["review"] == {"jobs": 3, "reviewed": 1, "share": pytest.approx(1 / 3), "waiting": 0}
    assert [(row["label"], row["model"]["recall"]["value"]) for row in report["labels"]] == [("red", 1), ("blue", 0)]
    assert report["over_time"][-1]["model"] == report["builds"][0]["model"] == report["model"]


def test_an_audit_scores_the_result_that_stood_before_it_and_an_undo_takes_the_score_back(service):
    set_policy(service, audit_rate=1)
    service.job(SURE, DOUBTFUL)
    Reviewer(service, "a").answer()
    assert values(quality(service)["model"]) == [1, 1, 0, 0]
    auditor = Reviewer(service, "b")
    task = auditor.claim()
    auditor.submit(task, task["proposals"][:1]).raise_for_status()
    upkeep.sweep(service.backend)
    report = quality(service)
    assert values(report["model"]) == values(report["delivered"]) == [0.5, 1, 1, 1]
    service.api.post(f"/v1/reviews/{task['id']}/undo", headers=auditor.headers).raise_for_status()
    assert quality(service)["delivered"]["precision"]["reason"] == estimates.NEEDS_SECOND_PERSON


def test_answers_to_routed_jobs_alone_give_no_figure(service):
    set_policy(service, audit_rate=1)
    service.job(DOUBTFUL)
    Reviewer(service, "a").answer()
    service.job(SURE)
    assert quality(service)["model"]["precision"]["reason"] == estimates.ONLY_ROUTED


def test_an_unusable_image_is_counted_apart(service):
    set_policy(service, audit_rate=1)
    reviewer = Reviewer(service, "a")
    service.job(SURE)
    reviewer.call("submit", reviewer.claim(), unusable=True).raise_for_status()
    service.job(SURE)
    reviewer.answer()
    report = quality(service)
    assert (report["audits"]["unusable"], report["audits"]["answered"]) == (1, 1)
    assert values(report["delivered"]) == [1, 1, 0, 0]


@on_both_databases
def test_sources_and_days_are_told_apart_and_weighed_by_their_audit_rates(service):
    photos, history = audited_photos.synthetic(), History(service.db, np.random.default_rng(0))
    right = next(truth for truth in photos.truths if len(truth) == 1 and truth.scores[0] > 0.5)
    for _ in range(200):
        history.add(right, right, source="dock-1", rate=0.25)
        history.add(right, right[:0], now() - timedelta(days=2), source="dock-2", rate=1)
    history.write()
    report = quality(service)
    by_source = {row["source"]: row["model"] for row in report["sources"]}
    assert (by_source["dock-1"]["precision"]["value"], by_source["dock-2"]["precision"]["value"]) == (1, 0)
    heard = 4 * by_source["dock-1"]["audits"]
    assert report["model"]["precision"]["value"] == pytest.approx(heard / (heard + 200))
    assert [day["model"]["precision"]["value"] for day in report["over_time"]] == [None] * 4 + [0, None, 1]
    assert quality(service, source="dock-2")["model"] == by_source["dock-2"]
    assert quality(service, days=1)["review"]["jobs"] == 200
    assert len(quality(service, days=366)["over_time"]) == 27


def test_of_very_many_audits_a_random_part_is_read(service, monkeypatch):
    set_policy(service, audit_rate=1)
    History(service.db, np.random.default_rng(0)).add_photos(audited_photos.synthetic(), 400).write()
    whole = quality(service)["model"]["precision"]["value"]
    monkeypatch.setattr(audit_scores, "MOST_AUDITS", 100)
    part = quality(service)
    assert (part["audits"]["share_read"], part["audits"]["drawn"]) == (0.25, pytest.approx(100, abs=25))
    assert part["model"]["precision"]["interval"][0] < whole < part["model"]["precision"]["interval"][1]


def test_second_opinions_give_the_reviewers_agreement(service):
    people = [Reviewer(service, name) for name in "ab"]
    set_policy(service, audit_rate=0, second_opinion_rate=1)
    for left in (0, 100, 200):
        service.job()
        for person in people:
            person.answer([{"label": "red", "box": [left, 0, left + 50, 50]}])
    agreement = quality(service)["agreement"]
    assert (agreement["images"], agreement["detection"]["value"]) == (3, 1)


def test_reviewers_and_other_projects_keys_cannot_read_it(service):
    service.api.post("/v1/projects", json={"name": "other"}).raise_for_status()
    for headers in (service.key("reviewer"), service.key("admin", "other")):
        for path in ("quality", "certification", "certificates", "alerts", "sources", "retest"):
            assert service.api.get(f"/v1/projects/default/{path}", headers=headers).status_code == 403


def test_every_reason_has_a_japanese_text():
    reasons = {text for name, text in vars(estimates).items() if name.isupper() and isinstance(text, str)}
    assert reasons - translations(["kenpin.gateway"], "ja").keys() == set()


def test_the_live_model_is_tested_again_on_schedule(service):
    def schedule(every_days):
        return service.api.put("/v1/projects/default/retest", json={"every_days": every_days})

    assert "no test set" in schedule(7).json()["detail"]
    dataset = data_sets.upload(service.api, data_sets.labelled_photos(), labelled_by="generated")
    do_runs(service)
    service.api.post(f"/v1/datasets/{dataset}/freeze", json={}).raise_for_status()
    assert len(schedule(7).json()["history"]) == 1
    for days in (6, 30, 30):
        upkeep.sweep(service.backend, now() + timedelta(days))
    do_runs(service)
    history = schedule(None).json()["history"]
    assert [each["recall"]["value"] for each in history] == pytest.approx([2 / 3] * 2)
    upkeep.sweep(service.backend, now() + timedelta(60))
    assert len(service.api.get("/v1/projects/default/retest").json()["history"]) == 2
    assert "chart.svg" in service.api.get("/quality/retest").text

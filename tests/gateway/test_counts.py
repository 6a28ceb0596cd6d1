import csv
import io
import random
from collections import Counter
from datetime import datetime, timedelta

import pytest
from sqlalchemy import func, select

from kenpin.store import counts, intake, tallies
from kenpin.store.ids import now
from kenpin.store.tables.tallies import tallies as tally_table
from tests.support.fixtures import on_both_databases
from tests.support.models import scene, things
from tests.support.outcomes import DOUBTFUL, SURE, decide, fail, feed, revise, sent_at

COUNTS = "/v1/projects/default/counts"
EMPTY = scene()


def groups(service, **query):
    found, cursor = [], ""
    while cursor is not None:
        page = service.api.get(COUNTS, params=query | {"cursor": cursor}).raise_for_status().json()
        found, cursor = found + page["items"], page["next_cursor"]
    assert len({group["key"] for group in found}) == len(found)
    return {group["key"]: group for group in found}


def sheet(service, **query):
    response = service.api.get(f"{COUNTS}.csv", params=query)
    assert response.content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


@pytest.fixture
def mixed(service):
    """One job of every kind."""
    named = {"reference": "=発注-1", "source": "dock-3"}
    service.job(("red", SURE), ("red", SURE), **named)
    decide(service, service.job(("red", SURE), ("blue", DOUBTFUL), **named), "red", "green")
    service.job(("red", DOUBTFUL), **named)
    decide(service, service.job(**named))
    fail(service, service.job(("red", DOUBTFUL), **named))
    service.send(EMPTY, **named)


@on_both_databases
def test_the_models_count_stands_beside_the_final_one_and_every_image_is_accounted_for(service, mixed):
    for query in [{"by": by} for by in ("total", "day", "source", "reference")] + [{"reference": "=発注-1"}]:
        [group] = groups(service, **query).values()
        assert group["labels"] == {
            "blue": {"model_count": 1, "final_count": 0, "provisional_count": 0},
            "green": {"model_count": 0, "final_count": 1, "provisional_count": 0},
            "red": {"model_count": 4, "final_count": 4, "provisional_count": 1},
        }
        images = [group[name] for name in ("images", "provisional_images", "failed_images", "waiting_images")]
        assert (images, group["provisional"]) == ([4, 1, 1, 1], True)
        [narrowed] = groups(service, **query, label="BLUE").values()
        assert (list(narrowed["labels"]), narrowed["images"]) == (["blue"], 4)


def test_the_sheet_tells_no_objects_from_no_result_and_keeps_text_as_text(service, mixed):
    rows = sheet(service, by="image")
    assert [
        [row[name] for name in ("status", "label", "model_count", "final_count", "provisional")] for row in rows
    ] == [
        ["done", "red", "2", "2", "no"],
        ["done", "blue", "1", "0", "no"],
        ["done", "green", "0", "1", "no"],
        ["done", "red", "1", "1", "no"],
        ["in_review", "red", "1", "1", "yes"],
        ["done", "", "0", "0", "no"],
        ["failed", "", "", "", "no"],
        ["queued", "", "", "", "yes"],
    ]
    assert {row["reference"] for row in rows} == {"'=発注-1"}
    assert [(row["label"], row["final_count"]) for row in sheet(service, by="total")][-1] == ("red", "4")


@pytest.mark.parametrize(
    ("zone", "day", "start", "end"),
    [
        ("Asia/Tokyo", "2026-04-01", "2026-03-31T15:00", "2026-04-01T14:59:59.999"),
        ("Asia/Kathmandu", "2026-04-01", "2026-03-31T18:15", "2026-04-01T18:14:59.999"),
        ("America/New_York", "2026-11-01", "2026-11-01T04:00", "2026-11-02T04:59:59.999"),  # 25 hours
        ("America/Santiago", "2026-09-06", "2026-09-06T04:00", "2026-09-07T02:59:59.999"),  # no midnight
    ],
)
def test_a_day_is_the_projects_even_if_its_zone_is_set_afterwards(service, zone, day, start, end):
    instant = timedelta(milliseconds=1)
    first, last = (datetime.fromisoformat(f"{moment}Z") for moment in (start, end))
    for moment in (first - instant, first, last, last + instant):
        with sent_at(moment.isoformat()):
            service.job(("red", SURE))
    service.api.patch("/v1/projects/default", json={"time_zone": zone})
    days = groups(service, limit=1)
    assert [group["labels"]["red"]["final_count"] for group in days.values()] == [1, 2, 1]
    assert list(days)[1] == day
    one_day = {"from": day, "to": day}
    assert [row["sent_at"][:10] for row in sheet(service, by="image", **one_day)] == [day, day]
    assert service.api.get("/jobs", params=one_day).text.count("/preview") == 2


@on_both_databases
def test_every_grouping_agrees_with_the_jobs_after_any_history(service, monkeypatch):
    monkeypatch.setattr(counts, "_GROUPS_AT_ONCE", 3)
    chance, labels = random.Random(5), ["red", "green", "blue"]
    for number in range(24):
        with sent_at(f"2026-04-0{chance.randint(1, 4)}T09:00Z"):
            fields = {"source": chance.choice(["", "a", "B"]), "reference": chance.choice(["", *"pQrStu"])}
            seen = [
                (label, chance.choice([SURE, DOUBTFUL])) for label in chance.choices(labels, k=chance.randint(0, 3))
            ]
            job = service.send(scene(*things(*seen)), **fields).json()
        if number >= 21:
            continue
        service.work()
        for _ in range(chance.randint(0, 4)):
            if chance.random() < 0.2:
                fail(service, job)
            else:
                with service.db.write() as connection:
                    revise(
                        connection,
                        job["id"],
                        *chance.choices(labels, k=chance.randint(0, 4)),
                        final=chance.random() < 0.6,
                    )
    jobs = service.api.get("/v1/jobs").json()["items"]
    models = {job["id"]: service.api.get(f"/v1/jobs/{job['id']}/revisions").json()["items"][:1] for job in jobs}

    def check():
        for by, field in {"day": "created_at", "source": "source", "reference": "reference", "image": "id"}.items():
            expected, got = Counter(), Counter()
            for job in jobs:
                key = job[field][:10] if by == "day" else job[field]
                expected[key, {"queued": "waiting_images", "failed": "failed_images"}.get(job["status"], "images")] += 1
                if job["status"] in ("done", "in_review"):
                    in_review = job["status"] == "in_review"
                    expected[key, "provisional_images"] += in_review
                    for label in labels:
                        count = job["result"]["counts"].get(label, 0)
                        expected[key, label, "model_count"] += models[job["id"]][0]["counts"].get(label, 0)
                        expected[key, label, "final_count"] += count
                        expected[key, label, "provisional_count"] += count * in_review
            for key, group in groups(service, by=by, limit=2 if by != "image" else 7).items():
                got.update({(key, name): value for name, value in group.items() if name.endswith("images")})
                got.update(
                    {(key, label, name): n for label, each in group["labels"].items() for name, n in each.items()}
                )
            assert got == expected

    check()
    with service.db.write() as connection:
        size = select(func.count()).select_from(tally_table)
        before = connection.scalar(size)
        for place in tallies.unmerged(connection, now(), 100):
            tallies.merge(connection, *place)
        assert connection.scalar(size) < before / 2
    check()


def test_a_photo_that_is_sent_only_to_be_labelled_is_neither_counted_nor_announced(service):
    job = {"id": intake.accept(service.backend, EMPTY, intake.Order(labelling=True))[0]}
    for step in (lambda: None, lambda: decide(service, job, "red"), lambda: fail(service, job)):
        step()
        assert (groups(service), groups(service, by="image"), feed(service)) == ({}, {}, [])


def test_days_in_the_wrong_order_are_refused(service):
    response = service.api.get(f"{COUNTS}.csv", params={"from": "2026-05-01", "to": "2026-04-01"})
    assert (response.status_code, "comes after" in response.json()["detail"]) == (422, True)

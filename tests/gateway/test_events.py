from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from kenpin.store import feed as store_feed
from kenpin.store.events import Kind, emit
from kenpin.store.tables.jobs import Decider
from tests.support.fixtures import on_both_databases
from tests.support.outcomes import DOUBTFUL, SURE, decide, fail, feed


def raise_alerts(service, numbers, project="default"):
    with service.db.write() as connection:
        for number in numbers:
            emit(connection, project, Kind.ALERT, {"id": number})


def read_on(service, cursor=None, **query):
    page = service.api.get("/v1/events", params={"cursor": cursor or ""} | query).raise_for_status().json()
    return [event["data"]["id"] for event in page["items"]], page["next_cursor"], page["has_more"]


@on_both_databases
def test_each_outcome_has_its_event_which_keeps_showing_the_job_as_it_was(service):
    job = service.job(("red", DOUBTFUL), reference="PO-1")
    then = [job]
    for step in (
        lambda: decide(service, job, "red", "red"),
        lambda: decide(service, job, "red", final=False, by=Decider.MODEL),  # an undo
        lambda: fail(service, job),
        lambda: decide(service, job, "red", final=False, by=Decider.MODEL),
        lambda: decide(service, job, "red", by=Decider.MODEL),  # a deadline
        lambda: decide(service, job, "blue", by=Decider.AUDITOR),
    ):
        step()
        then.append(service.api.get(f"/v1/jobs/{job['id']}").json())
    events = feed(service)
    assert [event["type"].removeprefix("job.") for event in events] == [
        *("provisional", "final", "provisional", "failed", "provisional", "final", "corrected")
    ]
    assert [event["data"] for event in events] == then
    assert [event["previous_counts"] for event in events] == [*[None] * 6, {"red": 1}]


def test_an_outcome_that_is_rolled_back_leaves_no_event(service):
    def emit_and_fail():
        with service.db.write() as connection:
            emit(connection, "default", Kind.ALERT, {"id": 1})
            raise ValueError("halfway")

    with pytest.raises(ValueError, match="halfway"):
        emit_and_fail()
    assert feed(service) == []


@pytest.mark.parametrize("database", ["postgresql"])
def test_the_feed_neither_skips_nor_waits_for_a_transaction_that_began_earlier(service):
    with service.db.write() as slow:
        emit(slow, "default", Kind.ALERT, {"id": "slow"})
        raise_alerts(service, ["quick"])
        seen, cursor, _ = read_on(service)
        assert seen == ["quick"]
    assert read_on(service, cursor)[0] == ["slow"]
    assert read_on(service)[0] == ["quick", "slow"]


@on_both_databases
def test_readers_that_race_with_writers_all_see_every_event_once_in_one_order(service):
    def write(first):
        for number in range(first, first + 30):
            raise_alerts(service, [number])

    def read(_):
        seen, cursor = [], 0
        while True:
            was_over = all(writer.done() for writer in writers)
            page = store_feed.read(service.db, [], cursor, 7)
            seen += [event.data["id"] for event in page.items]
            cursor = int(page.next_cursor)
            if was_over and not page.has_more:
                return seen

    with ThreadPoolExecutor(7) as pool:
        writers = [pool.submit(write, first) for first in range(0, 120, 30)]
        first, *others = pool.map(read, range(3))
    assert sorted(first) == list(range(120))
    assert others == [first, first]


@on_both_databases
def test_a_filtered_page_is_filled_from_a_long_unread_feed(service, monkeypatch):
    monkeypatch.setattr(store_feed, "_NUMBERED_AT_ONCE", 4)
    service.api.post("/v1/projects", json={"name": "dock"})
    for number in range(5):
        raise_alerts(service, range(100, 106))
        raise_alerts(service, [number], "dock")
    seen, cursor, has_more = read_on(service, project="dock", limit=3)
    assert (seen, has_more) == ([0, 1, 2], True)
    seen, cursor, has_more = read_on(service, cursor, project="dock", limit=3)
    assert (seen, has_more) == ([3, 4], False)
    assert read_on(service, cursor, project="dock") == ([], cursor, False)


def test_the_feed_filters_by_type_and_time_and_keeps_to_the_keys_project(service):
    raise_alerts(service, [1])
    moment = datetime.now(UTC)
    job = service.job(("red", SURE))
    assert read_on(service, type=["job.final", "job.failed"])[0] == [job["id"]]
    assert read_on(service, since=moment.isoformat())[0] == [job["id"]]
    service.api.post("/v1/projects", json={"name": "dock"})
    assert service.api.get("/v1/events", headers=service.key("client", "dock")).json()["items"] == []


def test_only_administrators_read_of_alerts_and_reports(service):
    raise_alerts(service, [1])
    with service.db.write() as connection:
        emit(connection, "default", Kind.REPORT_FINISHED, {"id": 2})
    job = service.job(("red", SURE))
    seen = service.api.get("/v1/events", headers=service.key("client")).json()["items"]
    assert ([event["data"]["id"] for event in seen], read_on(service)[0]) == ([job["id"]], [1, 2, job["id"]])


def test_a_cursor_from_elsewhere_is_refused_instead_of_skipping_events(service):
    response = service.api.get("/v1/events", params={"cursor": "500"})
    assert response.status_code == 409
    assert "another server" in response.json()["detail"]

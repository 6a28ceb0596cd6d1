from tests.support.fixtures import on_both_databases
from tests.support.reviewing import DOUBTFUL, clone_job, pass_deadline, pass_time


@on_both_databases
def test_the_backlog_shows_what_waits_its_age_and_each_reviewers_work(service, a, b):
    service.job(DOUBTFUL)
    pass_deadline(service)
    job = service.job(DOUBTFUL)
    clone_job(service.db, job["id"], 6)
    a.answer(seconds=2), a.answer([], seconds=4), a.answer(unusable=True, seconds=600)
    pass_time(service, hours=50)
    b.call("undo", b.answer())

    backlog = service.api.get("/v1/reviews/backlog").json()
    waiting = backlog["waiting"]["review"]
    assert (waiting["count"], waiting["claimed"], waiting["due_in_a_day"]) == (4, 1, 4)
    assert waiting["oldest"] >= job["created_at"]
    assert [sum(day[name] for day in backlog["days"]) for name in ("answered", "expired")] == [3, 1]
    work = {"reviewer": "a", "answered": 3, "median_seconds": 4, "corrected_share": 0.5, "unusable": 1}
    assert backlog["people"] == [work]
    assert "format=yolo" in service.api.get("/review/backlog").text
    assert service.api.get("/v1/reviews/backlog", headers=a.headers).status_code == 403

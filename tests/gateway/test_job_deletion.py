from unittest import mock

from kenpin.errors import StorageError
from kenpin.store import trash
from kenpin.store.intake import image_key
from tests.support.data_sets import photos, zipped
from tests.support.fixtures import on_both_databases
from tests.support.installations import files_in, no_cleaning, rows_of  # noqa: F401
from tests.support.models import scene, things
from tests.support.resources import WEBHOOK_URL
from tests.support.reviewing import DOUBTFUL, SURE, Reviewer, drawn, set_policy
from tests.support.runs import do_runs


def delete(service, job_id):
    return service.api.delete(f"/v1/jobs/{job_id}")


def counts(service):
    return service.api.get("/v1/projects/default/counts").json()


@on_both_databases
def test_a_deleted_job_leaves_no_trace(service):
    set_policy(service, audit_rate=0)
    service.api.post("/v1/projects/default/webhooks", json={"url": WEBHOOK_URL})
    service.job(SURE)
    before = counts(service), files_in(service.backend.settings.data_dir)
    set_policy(service, audit_rate=1)
    job = service.job(DOUBTFUL, SURE, reference="a private order")
    Reviewer(service, "reviewer-1").answer(drawn(("blue", 10)))

    assert service.api.delete(f"/v1/jobs/{job['id']}", headers=service.key("client")).status_code == 403
    assert delete(service, job["id"]).status_code == 204
    assert (counts(service), files_in(service.backend.settings.data_dir)) == before
    assert job["id"] not in (rest := str(rows_of(service.db)))
    assert "private" not in rest
    assert delete(service, job["id"]).status_code == 404


@on_both_databases
def test_a_batch_finishes_when_its_last_open_job_is_deleted_from_under_a_reviewer(service):
    set_policy(service, audit_rate=0)
    files = [("files", scene(*things(each))) for each in (SURE, DOUBTFUL)]
    url = f"/v1/batches/{service.api.post('/v1/batches', files=files).json()['id']}"
    service.work()
    task = (reviewer := Reviewer(service, "reviewer-1")).claim()
    assert delete(service, task["job_id"]).status_code == 204
    batch = service.api.get(url).json()
    assert (batch["status"], batch["total"]) == ("finished", 1)
    assert [each["type"] for each in service.api.get("/v1/events").json()["items"]] == ["job.final", "batch.finished"]
    assert reviewer.submit(task).status_code == 404


def test_a_job_can_be_deleted_while_the_model_looks_at_it(service):
    job = service.send(scene(*things(SURE))).json()
    read = service.backend.files.get

    def read_then_delete(key):
        photo = read(key)
        assert delete(service, job["id"]).status_code == 204
        return photo

    with mock.patch.object(service.backend.files, "get", read_then_delete):
        service.work()
    assert (counts(service)["items"], service.api.get("/v1/events").json()["items"]) == ([], [])


def test_a_photo_that_cannot_be_deleted_now_is_not_forgotten(service):
    job, files = service.job(SURE), service.backend.files
    with mock.patch.object(files, "delete", side_effect=StorageError("The storage is away.")):
        assert delete(service, job["id"]).status_code == 503
    assert service.api.get(f"/v1/jobs/{job['id']}").status_code == 404
    trash.empty(service.backend)
    assert not files.exists(image_key(job["id"]))


def test_a_test_set_and_its_freezing_hold_on_to_their_photos(service):
    reviewers = [Reviewer(service, name) for name in "ab"]
    batch = service.api.post("/v1/projects/default/labelling-photos", files={"files": ("a.zip", zipped(photos(2)))})
    service.work()
    labelling = service.api.post("/v1/projects/default/labellings", json={"batch_id": batch.json()["id"]}).json()
    for reviewer in reviewers:
        labelled, unusable = (reviewer.answer([], unusable=each)["job_id"] for each in (False, True))
    service.api.post(f"/v1/labellings/{labelling['id']}/freeze").raise_for_status()
    assert "freezes a test set" in delete(service, labelled).json()["detail"]
    do_runs(service)
    refusal = delete(service, labelled)
    assert (refusal.status_code, "is in the test set" in refusal.json()["detail"]) == (409, True)
    assert delete(service, unusable).status_code == 204


def test_a_report_that_shows_the_photo_goes_with_it(service):
    reviewers = [Reviewer(service, name) for name in "ab"]
    set_policy(service, audit_rate=0, second_opinion_rate=1)
    shown, _, _ = (service.job(SURE)["id"] for _ in range(3))
    for reviewer, label in zip(reviewers, ("red", "blue"), strict=True):
        for answer in (drawn((label, 10)), drawn(("red", 50)), drawn(("red", 90))):
            last = reviewer.answer(answer)["job_id"]
    run = service.api.post("/v1/projects/default/agreements", json={}).json()
    assert "measurement of agreement" in delete(service, shown).json()["detail"]
    do_runs(service)
    report = f"/v1/runs/{run['id']}/files/report.html"
    assert delete(service, last).status_code == 204
    assert "data:image" in service.api.get(report).text
    assert delete(service, shown).status_code == 204
    assert service.api.get(report).status_code == 404
    assert list(service.backend.files.keys("runs")) == [f"runs/{run['id']}/report.json"]


def test_an_administrator_deletes_a_job_and_sets_retention_in_the_browser(server, project, open_page):
    job, page = server.submit(scene(*things(SURE)), project=project), open_page(server)
    page.on("dialog", lambda question: question.accept())
    page.goto(f"/jobs/{job['id']}")
    page.get_by_role("button", name="Delete").click()
    page.wait_for_url(f"**/jobs?project={project}")
    assert server.api.get(f"/v1/jobs/{job['id']}").status_code == 404

    page.goto("/projects")
    days = page.locator(f"form[data-call$='/{project}'] [name=retention_days]")
    for typed, stored in (("90", 90), ("", None)):
        days.fill(typed)
        with page.expect_navigation():
            days.press("Enter")
        assert server.api.get(f"/v1/projects/{project}").json()["retention_days"] == stored

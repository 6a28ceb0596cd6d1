"""The administrator's pages, in a browser."""

from fastapi.testclient import TestClient
from playwright.sync_api import expect

from kenpin.review.service import SERVICE
from kenpin.web.app import create_app, routers_of
from tests.support.models import scene, things
from tests.support.reviewing import DOUBTFUL, SURE, drawn


def test_the_policy_page_previews_a_change_and_saves_it(server, project, open_page):
    for score in (0.9, 0.9, 0.6, 0.4):
        server.submit(scene(*things(("red", score))), project=project)
    page = open_page(server)
    page.goto(f"/policy?project={project}")
    expect(page.locator("#current")).to_have_text("25.0%")
    expect(page.locator("#save")).to_be_disabled()
    page.get_by_label("red: Review under confidence").fill("0.7")
    expect(page.locator("#proposed")).to_have_text("50.0%")
    page.get_by_role("checkbox", name="green").uncheck()
    page.locator("[name=audit_rate]").fill("7")
    page.locator("[name=extra_labels]").fill("<b>dent</b>\n\n傷")
    page.locator("#save").click()
    expect(page.locator(".versions")).to_contain_text("<b>dent</b>, 傷")
    policy = server.api.get(f"/v1/projects/{project}/policy").json()
    wanted = {"version": 2, "audit_rate": 0.07, "labels": ["red", "blue"], "from_model": ["confidence", "review_below"]}
    assert policy.items() >= wanted.items()
    assert policy["per_label"] == {"red": {"confidence": None, "review_below": 0.7}}


def test_an_invited_reviewer_signs_in_by_the_link(server, project, open_page):
    page = open_page(server)
    page.goto("/people")
    form = page.locator("#invite")
    form.get_by_label("Name").fill(f"{project}-reviewer")
    form.get_by_label(project, exact=True).check()
    form.get_by_role("button", name="Invite").click()
    expect(form.locator(".secret")).to_contain_text("/sign-in#")
    theirs = open_page(server, key=None)
    theirs.goto(form.locator(".secret").inner_text())
    theirs.wait_for_url("**/account*")
    assert theirs.request.get("/v1/me").json().items() >= {"role": "reviewer", "projects": [project]}.items()


def test_disputes_are_decided_object_by_object_or_by_taking_one_answer(server, project, open_page):
    server.api.patch(f"/v1/projects/{project}/policy", json={"second_opinion_rate": 1, "audit_rate": 0})
    answers = {"a": drawn(("red", 10), ("red", 50), ("blue", 200)), "b": drawn(("red", 10), ("green", 50))}
    keys = [
        server.api.post("/v1/keys", json={"name": f"{project}-{name}", "role": "reviewer", "project": project}).json()
        for name in answers
    ]
    jobs = [server.submit(scene(*things(SURE)), project=project) for _ in range(2)]
    for key, objects in zip(keys, answers.values(), strict=True):
        with server.client(key["key"]) as reviewer:
            for task in [reviewer.post("/v1/reviews/claim").json() for _ in jobs]:
                reviewer.post(f"/v1/reviews/{task['id']}/submit", json={"lease": task["lease"], "objects": objects})

    page = open_page(server)
    page.goto(f"/review/backlog?project={project}")
    page.get_by_role("link", name="Adjudicate").click()
    expect(page.locator("#summary")).to_have_text("Still to choose: 2")
    expect(page.locator("#decide")).to_be_disabled()
    page.get_by_role("radio", name="green").check()
    page.get_by_role("radio", name="blue").check()
    page.locator("#decide").click()
    expect(page.get_by_text("1 to decide")).to_be_visible()
    page.locator("#answer-1").click()
    page.locator("#decide").click()
    expect(page.get_by_text("There is nothing to decide.")).to_be_visible()
    counts = [server.api.get(f"/v1/jobs/{job['id']}").json()["result"]["counts"] for job in jobs]
    assert counts == [{"blue": 1, "green": 1, "red": 1}, {"green": 1, "red": 1}]


def test_the_review_service_needs_no_gateway_and_keeps_to_its_own_paths(service):
    service.job(DOUBTFUL)
    app = create_app(service.backend, [SERVICE])
    with TestClient(app, headers=service.api.headers) as alone:
        for path in ("/review", "/review/backlog", "/review/backlog/disputes", "/static/review/dispute.js"):
            assert alone.get(path).status_code == 200
        assert alone.get(alone.post("/v1/reviews/claim").json()["image_url"]).status_code == 200
    paths = {route.path for router in routers_of(SERVICE.package) for route in router.routes}
    assert all(path.startswith(("/review", "/v1/reviews")) for path in paths)

from datetime import timedelta

import numpy as np
from playwright.sync_api import expect

from kenpin.store.database import Database
from tests.support import audited_photos
from tests.support.audit_history import History


def test_an_operator_reads_the_accuracy_and_certifies_a_policy_with_one_click(server, project, open_page):
    server.api.patch(f"/v1/projects/{project}/policy", json={"audit_rate": 1}).raise_for_status()
    db = Database(f"sqlite:///{server.data_dir}/kenpin.db")
    history = History(db, np.random.default_rng(0), project)
    history.add_photos(audited_photos.synthetic(), 600, timedelta(days=5), source="<b>dock</b>").write()
    db.close()
    page = open_page(server)
    page.goto(f"/quality?project={project}")
    expect(page.locator("#model")).to_contain_text("Answers: 600.")
    expect(page.get_by_role("link", name="<b>dock</b>")).to_be_visible()
    assert page.locator(".plot").evaluate_all("all => all.map((image) => image.naturalWidth > 0)") == [True] * 3
    page.get_by_role("link", name="Certify").click()
    page.get_by_label("The most wrong images").fill("10")
    page.get_by_role("button", name="Find a policy").click()
    page.get_by_role("button", name="Apply and certify").click()
    expect(page.locator(".notice.good")).to_contain_text("At most 10% of the images", timeout=30_000)


def test_the_pages_of_a_new_project_say_what_is_missing(service):
    wanted = {"": "No job of this period", "/certify": "more audits", "/alerts": "No open", "/retest": "no test set"}
    for path, words in wanted.items():
        assert words in service.api.get(f"/quality{path}").text
    assert service.api.get("/quality/chart.svg", params={"chart": "{}"}).is_client_error

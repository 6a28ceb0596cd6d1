"""The whole loop on a real server, through its pages."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.daemons import eventually
from tests.support.data_sets import upload
from tests.support.parts import base_weights, data_set, sample_backgrounds, scenes

SLOW = {"timeout": 400_000}


@pytest.fixture
def parts(server, project):
    """The project has a test set and a data set named `parts`, and the server has base weights."""
    (folder := server.data_dir / "weights").mkdir(exist_ok=True)
    shutil.copyfile(base_weights(), folder / "base.pt")
    test, labelled = (scenes(count, sample_backgrounds(), seed=count, size=(256, 192)) for count in (8, 20))
    test_id = upload(server.api, data_set(test), project=project, name="test", labelled_by="a script")
    last = upload(server.api, data_set(labelled | {"leak.jpg": test["8-0.jpg"]}), project=project, name="parts")
    eventually(lambda: server.api.get(f"/v1/datasets/{last}").json()["status"] == "ready")
    server.api.post(f"/v1/datasets/{test_id}/freeze").raise_for_status()
    return last, test["8-1.jpg"][0]


@pytest.mark.timeout(600)  # It yields the processor to whatever runs beside it.
def test_a_model_is_trained_through_a_crash_promoted_under_load_and_rolled_back(server, project, parts, open_page):
    dataset_id, photo = parts
    page = open_page(server)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/models?project={project}")
    form = page.locator("#training")
    form.get_by_label("Reviewed photos").uncheck()
    form.get_by_label("parts").check()
    form.get_by_label("Start from").select_option("base.pt")
    form.get_by_label("Name").fill("parts-1")
    form.get_by_text("More settings").click()
    form.get_by_label("Epochs").fill("4")
    form.get_by_label("Image size").fill("128")
    form.get_by_role("button", name="Check the data").click()
    expect(page.locator("#leaks")).to_contain_text("leak.jpg = 8-0.jpg in test", **SLOW)
    expect(page.locator("#forgotten")).to_contain_text("red, green, blue, person")
    page.get_by_role("button", name="Start training").click(**SLOW)

    eventually(lambda: [*server.data_dir.glob("training/*/last.pt")], 200)
    family = psutil.Process(server.processes["serve"].pid).children(recursive=True)
    [fitting] = [each for each in family if "kenpin.training.ultralytics_fitting" in each.cmdline()]
    assert fitting.nice() >= 10
    fitting.kill()
    expect(page.get_by_role("button", name="Promote")).to_be_visible(**SLOW)
    training = server.api.get(f"/v1/trainings/{page.url.rpartition('/')[2]}").json()
    assert training["attempts"] == 2
    version = server.api.get(f"/v1/projects/{project}/models/{training['result']['model_id']}").json()
    assert (version["labels"], version["licence"]) == (["gear", "nut"], "AGPL-3.0")
    assert version["training"].items() >= {"base": "base.pt", "dataset_ids": [dataset_id], "photos": 20}.items()

    enough = Event()

    def keep_sending():
        return [server.submit(photo, project=project) for _ in iter(lambda: enough.wait(0.2), True)]

    with ThreadPoolExecutor(1) as beside:
        sent = beside.submit(keep_sending)
        try:
            page.get_by_role("button", name="Promote").click()
            expect(page.locator("#verdict")).to_contain_text("It was put into service.", **SLOW)
            after = server.submit(photo, project=project)
        finally:
            enough.set()
    assert all(job["result"] for job in sent.result())
    assert (sent.result()[0]["result"]["model"]["name"], after["result"]["model"]["name"]) == ("tiny", "parts-1")

    page.goto(f"/models?project={project}")
    expect(page.get_by_label("Start from")).to_have_value(version["id"])
    page.get_by_role("button", name="Roll back to tiny").click()
    expect(page.locator("#live h2")).to_have_text("tiny")
    page.get_by_role("link", name="parts-1").click()
    expect(page.get_by_text(version["sha256"])).to_be_visible()
    eventually(lambda: not [*server.data_dir.glob("training/*")])

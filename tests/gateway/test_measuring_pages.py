"""Data sets, labelling, agreement and evaluations in a browser, on the embedded server."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.data_sets import SEEN, labelled_photos, lines, photos, records, upload
from tests.support.editor import Dock, Editor
from tests.support.models import SIZE
from tests.support.runs import do_runs

RUN_MS = 60_000


@pytest.fixture
def admin(open_page, server):
    page = open_page(server)
    page.on("dialog", lambda dialog: dialog.accept())
    return page


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def press(page, name):
    page.get_by_role("main").locator("a, button").filter(has_text=re.compile(f"^{name}$")).click(timeout=RUN_MS)


def draw_blind(page, answers):
    """Answer one photo after another with red boxes."""
    editor, shown = Editor(page).open(), ""
    editor.size = np.array(SIZE)
    for boxes in answers:
        expect(editor.root).to_have_attribute("data-job", re.compile(f"^(?!{shown}$)."), timeout=RUN_MS)
        shown = editor.root.get_attribute("data-job")
        for box in boxes:
            editor.drag(box[:2], box[2:])
        editor.decide()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


def test_unlabelled_photos_become_a_test_set_on_which_the_model_is_evaluated(server, project, open_page, admin):
    dock = Dock(server, project)
    keys = [dock.key, dock.new_reviewer("reviewer-2")]
    admin.goto(f"/datasets?project={project}")
    press(admin, "Label photos")
    admin.get_by_label("Name of the test set").fill("Dock <3>")
    admin.locator("[type=file]").set_input_files([file(*each) for each in photos(2).items()])
    admin.get_by_label(f"reviewer-1-of-{project}", exact=True).check()
    press(admin, "Send to the reviewers")
    expect(admin.get_by_role("alert")).to_have_text("Choose at least two reviewers.")
    admin.get_by_label(f"reviewer-2-of-{project}", exact=True).check()
    press(admin, "Send to the reviewers")
    expect(admin.get_by_role("button", name="Freeze as a test set")).to_be_disabled()

    found, unseen = SEEN[0].box, (200, 150, 260, 210)
    draw_blind(open_page(server, keys[0]), [[found], [found]])
    draw_blind(open_page(server, keys[1]), [[found], [found, unseen]])
    expect(admin.get_by_text("Disputes to decide")).to_be_visible(timeout=RUN_MS)
    labelling = admin.url

    press(admin, "Measure agreement")
    expect(admin.get_by_text("Photos measured: 2 of 2.")).to_be_visible(timeout=RUN_MS)
    press(admin, "Adjudicate")
    admin.get_by_role("button", name=f"reviewer-2-of-{project}").click()
    press(admin, "Save decision")
    expect(admin.get_by_text("There is nothing to decide.")).to_be_visible()

    admin.goto(labelling)
    press(admin, "Freeze as a test set")
    press(admin, "Evaluate a model")
    expect(admin.locator("[name=dataset_id] :checked")).to_have_text("Dock <3> (test set)")
    press(admin, "Evaluate")
    expect(admin.locator("#verdict")).to_contain_text("Found 2 of 3 objects in 2 photos", timeout=RUN_MS)
    expect(admin.locator("#precision .value")).to_have_text("33.3%")

    admin.get_by_label("Confidence").fill("0.7")
    expect(admin.locator("#precision .value")).to_have_text("100.0%")
    expect(admin.get_by_text("flatters the figures")).to_be_visible()
    press(admin, "As evaluated")
    expect(admin.locator("#precision .value")).to_have_text("33.3%")

    press(admin, "Open the report")
    expect(admin.get_by_role("main")).to_contain_text("blind; agreed on 1 photo; 1 adjudicated by admin")


def test_an_uploaded_set_is_frozen_and_an_acceptance_test_is_asked_for(server, project, admin):
    admin.goto(f"/datasets?project={project}")
    admin.locator("[type=file]").set_input_files(file("dock.zip", labelled_photos(2)))
    press(admin, "Upload")
    admin.get_by_label("Labelled by").and_(admin.locator("[required]")).fill("a", timeout=RUN_MS)
    press(admin, "Freeze as a test set")
    expect(admin.get_by_text("Current test set")).to_be_visible()
    expect(admin.get_by_role("button", name="Delete")).to_have_count(0)

    press(admin, "Evaluate a model")
    admin.get_by_text("Thresholds, labels and acceptance test").click()
    admin.get_by_label("Compare with").select_option(index=1)
    admin.get_by_label("Minimum recall").fill("0.9")
    admin.get_by_label("Only these labels").fill("red\n\n blue ")
    admin.get_by_label("Score one label as another").fill("green = blue")
    press(admin, "Evaluate")
    expect(admin.locator("#verdict")).to_contain_text("Recall must be at least 90%", timeout=RUN_MS)
    plan = server.api.get(f"/v1/runs/{admin.url.rpartition('/')[2]}").json()["parameters"]
    assert (plan["labels"], plan["rename"], plan["min_recall"]) == (["red", "blue"], {"green": "blue"}, 0.9)
    assert plan["baseline"]["model_id"]


def test_every_page_shows_every_state_and_keeps_users_text_as_text(service):
    def pages():
        found = service.api.get("/v1/projects/default/runs").json()["items"]
        places = {"dataset": "/datasets/{subject}", "evaluation": "/evaluations/{id}", "agreement": "/agreement/{id}"}
        lists = ["/datasets", "/datasets/labellings", "/evaluations", "/agreement"]
        paths = [*lists, *(places[run["kind"]].format(**run) for run in found)]
        return "".join(service.api.get(path).raise_for_status().text for path in paths)

    assert "no data set yet" in pages()
    marked = "<i>x</i>"
    answers = [*records(annotator=marked), *records(annotator="b", objects=[{"label": marked, "box": [1, 1, 9, 9]}])]
    both = upload(service.api, lines(answers), "both.jsonl", name=marked, labelled_by=marked)
    found = upload(service.api, lines(records()), "found.jsonl", detections_on=both)
    upload(service.api, b"nonsense", "bad.json")
    for annotator in (None, marked):
        asked = {"dataset_id": both, "detections_id": found, "annotator": annotator, "min_recall": 0.9}
        service.api.post("/v1/projects/default/evaluations", json=asked).raise_for_status()
    service.api.post("/v1/projects/default/agreements", json={"dataset_ids": [both]}).raise_for_status()
    waiting = pages()
    do_runs(service)
    ended = pages()
    assert "Waiting for a worker" in waiting
    assert all(words in ended for words in ("Inconclusive", "several answers", "Make a consensus", "Habits"))
    assert marked not in waiting + ended

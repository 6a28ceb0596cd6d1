"""From one image to the next, and all that can go wrong between."""

import pytest
from playwright.sync_api import expect

from tests.support.daemons import eventually
from tests.support.editor import LOOK_MS, Dock, Editor
from tests.support.models import scene, things

PROPOSED = ("red", [8, 8, 32, 32])
DRAWN = ("red", [100, 100, 150, 140])


@pytest.fixture
def dock(server, project):
    return Dock(server, project)


@pytest.fixture
def editor(open_page, dock):
    return Editor(open_page(dock.server, dock.key))


def draw(editor):
    editor.drag(DRAWN[1][:2], DRAWN[1][2:])


def revisions(dock, job):
    return dock.server.api.get(f"/v1/jobs/{job['id']}/revisions").raise_for_status().json()["items"]


def test_a_held_or_doubled_key_accepts_only_the_image_that_was_seen(dock, editor):
    first, second, third = dock.job(), dock.job(), dock.job()
    page = editor.open(first).page
    page.wait_for_timeout(LOOK_MS)
    page.keyboard.down("Space")
    editor.shows(second)
    page.wait_for_timeout(LOOK_MS)
    page.keyboard.down("Space")  # repeats
    page.keyboard.up("Space")
    editor.outline()
    editor.shows(second)
    page.evaluate("""async () => {
        const press = () => document.body.dispatchEvent(new KeyboardEvent("keydown", { key: " ", bubbles: true }));
        press();
        await new Promise(requestAnimationFrame);
        press();
    }""")
    assert dock.final(first) == dock.final(second) == [PROPOSED]
    editor.shows(third)
    assert dock.now(third)["status"] == "in_review"


def test_an_image_that_has_not_loaded_cannot_be_approved(dock, editor):
    job, page = dock.job(), editor.page
    page.route("**/image?*", lambda route: route.abort())
    editor.open().is_in("unloaded")
    editor.decide()
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    page.unroute("**/image?*")
    editor.shows(job)
    assert dock.now(job)["status"] == "in_review"


def test_two_reviewers_get_different_images(open_page, dock, editor):
    jobs = [dock.job() for _ in range(6)]
    editors = [editor.open(), Editor(open_page(dock.server, dock.new_reviewer("reviewer-2"))).open()]
    assert editors[0].shows(*jobs).job != editors[1].shows(*jobs).job


def test_a_draft_survives_a_reload_and_the_retiring_of_its_label(dock, editor):
    dock.set_policy(extra_labels=["dent"])
    job, _ = dock.job(), dock.job()
    draw(editor.open(job))
    editor.press("4")
    dock.set_policy(extra_labels=[])
    editor.page.reload()
    editor.shows(job).decide()
    assert dock.final(job) == [("dent", DRAWN[1]), PROPOSED]


def test_work_goes_on_without_a_network_and_is_stored_once_when_it_returns(dock, editor):
    first, second = dock.job(), dock.job()
    page = editor.open(first).page
    draw(editor)
    page.wait_for_load_state("networkidle")
    page.context.set_offline(True)
    editor.decide()
    editor.shows(second).decide()
    expect(editor.notices).to_contain_text("Not saved yet: 2")
    page.context.set_offline(False)
    expect(page.locator("#saving")).to_have_text("✓ Saved: 2")
    expect(editor.notices).to_be_empty()
    assert (dock.final(first), dock.final(second)) == ([PROPOSED, DRAWN], [PROPOSED])


def test_an_answer_whose_receipt_was_lost_is_sent_again_after_a_reload_and_stored_once(dock, editor):
    job, page = dock.job(), editor.page
    page.on("dialog", lambda dialog: dialog.accept())
    page.route("**/submit", lambda route: (route.fetch(), route.abort()))
    editor.open(job).decide()
    expect(editor.notices).to_contain_text("Not saved yet: 1")
    page.reload()
    page.unroute_all(behavior="wait")
    expect(page.locator("#saving")).to_have_text("✓ Saved: 1")
    assert len(revisions(dock, job)) == 2


def test_answers_and_drafts_wait_for_their_own_author_to_sign_in_again(dock, editor):
    first, second = dock.job(), dock.job()
    page = editor.open(first).page
    page.wait_for_load_state("networkidle")
    page.context.clear_cookies()
    editor.decide()
    draw(editor.shows(second))
    expect(editor.notices).to_contain_text("Your sign-in has ended")
    editor.notices.get_by_role("link", name="Sign in").click()
    editor.sign_in(dock.new_reviewer("reviewer-2"))
    editor.is_in("empty")
    expect(editor.notices).to_be_empty()
    assert dock.now(first)["status"] == "in_review"

    page.goto("/sign-in?next=/review")
    editor.sign_in(dock.key)
    editor.shows(second).decide()
    assert (dock.final(first), dock.final(second)) == ([PROPOSED], [PROPOSED, DRAWN])


def test_a_refused_answer_is_reported_and_its_edits_return_with_the_review(dock, editor):
    dock.set_policy(lease_seconds=1)
    job, other, page = dock.job(reference="PO-7"), dock.new_reviewer("reviewer-2"), editor.page
    draw(editor.open(job))
    page.context.set_offline(True)
    editor.decide()
    dock.set_policy(lease_seconds=300)
    taken = eventually(lambda: dock.claim(other), 10)
    page.context.set_offline(False)
    expect(editor.notices).to_contain_text("Your answer for PO-7 was not saved")
    with dock.server.client(other) as client:
        client.post(f"/v1/reviews/{taken['id']}/release", json={"lease": taken["lease"]}).raise_for_status()
    page.reload()
    editor.notices.get_by_role("button", name="Dismiss").click()
    editor.shows(job).decide()
    assert dock.final(job) == [PROPOSED, DRAWN]


def test_leases_are_renewed_at_work_and_given_back_when_idle_or_gone(dock, editor):
    job, other, page = dock.job(), dock.new_reviewer("reviewer-2"), editor.page

    def held():
        with dock.server.client(dock.key) as client:
            return [task["lease_expires_at"] for task in client.get("/v1/reviews/held").json()["items"]]

    page.clock.install()
    editor.open(job)
    at_first = held()
    page.clock.fast_forward(120_000)
    eventually(lambda: held() > at_first, 10)
    page.clock.fast_forward(120_000)
    editor.is_in("paused")
    eventually(lambda: not held(), 10)
    editor.press("Space")
    editor.shows(job)
    page.goto("/account")
    assert eventually(lambda: dock.claim(other), 10)["job_id"] == job["id"]


def test_a_second_tab_takes_the_draft_over(dock, editor):
    job = dock.job()
    draw(editor.open(job))
    second = Editor(editor.page.context.new_page()).open(job)
    editor.is_in("paused")
    second.decide()
    assert dock.final(job) == [PROPOSED, DRAWN]


def test_skip_unusable_and_undo(dock, editor):
    skipped, blurred = dock.job(), dock.job()
    editor.open(skipped).decide("s")
    editor.shows(blurred).decide("u")
    editor.page.keyboard.type("Blurred s u")
    editor.press("Enter")
    assert "Blurred s u" in eventually(lambda: dock.now(blurred)["error"], 10)
    editor.is_in("empty")
    assert dock.claim(dock.new_reviewer("reviewer-2"))["job_id"] == skipped["id"]

    editor.press("b")
    draw(editor.shows(blurred))
    editor.decide()
    assert dock.final(blurred) == [PROPOSED, DRAWN]
    editor.press("b")
    editor.shows(blurred).click((20, 20))
    editor.press("Delete")
    editor.decide()
    assert dock.final(blurred) == [DRAWN]


def test_a_person_signs_in_by_password_and_does_a_blind_review_and_an_audit(open_page, dock):
    server, name = dock.server, f"person-of-{dock.project}"
    page = open_page(server, key=None)
    page.goto(server.api.post("/v1/people", json={"name": name, "projects": [dock.project]}).json()["link"])
    page.get_by_label("New password").fill("a long password")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/review")
    page.context.clear_cookies()
    editor = Editor(page).open()
    dock.set_policy(second_opinion_rate=1)
    blind = dock.job(expected_counts='{"red": 3}')
    editor.sign_in("a long password", name)

    editor.shows(blind)
    expect(page.locator("#reasons")).to_contain_text("Draw every object yourself")
    expect(page.locator("#stage .outline, #labels .badge")).to_have_count(0)
    draw(editor)
    editor.decide()
    assert dock.final(blind) == [DRAWN]

    dock.set_policy(second_opinion_rate=0, audit_rate=1)
    audited = server.submit(scene(*things(("red", 0.9))), project=dock.project)
    editor.shows(audited)
    expect(page.locator("#reasons")).to_contain_text("A random spot check")
    draw(editor)
    editor.decide()
    corrected = eventually(lambda: revisions(dock, audited)[1:], 10)[0]
    assert (corrected["decided_by"], corrected["author"], corrected["counts"]) == ("auditor", name, {"red": 2})


def test_nine_labels_on_one_page_have_nine_colours(editor):
    labels = ["person", "car", "bottle", "cup", "bowl", "apple", "orange", "chair", "傷"]
    script = """async (labels) => {
        const { colourOf, dealColours } = await import("/static/web/boxes.js");
        dealColours([]);
        return [...labels, ...labels].map(colourOf);
    }"""
    colours = editor.open().page.evaluate(script, labels)
    assert (len(set(colours)), colours[:9]) == (9, colours[9:])


def test_the_empty_page_picks_up_new_work(dock, editor):
    editor.open().is_in("empty")
    editor.shows(dock.job())

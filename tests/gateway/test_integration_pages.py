from playwright.sync_api import expect

from kenpin.store.database import Database
from tests.support.models import scene, things
from tests.support.outcomes import DOUBTFUL, SURE, revise
from tests.support.receiver import Receiver


def test_jobs_are_found_by_filter_and_show_each_revision_and_their_counts(server, project, open_page):
    server.submit(scene(*things(("green", SURE))), project=project, reference="PO-2")
    job = server.submit(scene(*things(("red", SURE), ("blue", DOUBTFUL))), project=project, reference="<b>PO-1</b>")
    db = Database(f"sqlite:///{server.data_dir}/kenpin.db")
    with db.write() as connection:
        revise(connection, job["id"], "red")
    db.close()
    page = open_page(server)
    page.goto(f"/jobs?project={project}")
    expect(page.locator(".job")).to_have_count(2)
    page.get_by_label("Label").fill("RED")
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".job")).to_have_count(1)
    expect(page.locator(".job img")).to_have_js_property("naturalWidth", 320)

    page.get_by_text("<b>PO-1</b>").click()
    expect(page.locator(".photo .box")).to_have_count(1)
    expect(page.locator(".revision").first).to_contain_text("1 → 0")
    page.get_by_text("1. Model").click()
    expect(page.locator(".photo .box")).to_have_count(2)

    page.get_by_role("link", name="Counts").click()
    page.get_by_label("Group by").select_option("reference")
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".counts tbody").first.locator("td")).to_have_text(
        ["blue", "1", "0", "-1", "red", "1", "1", "–"]
    )
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert "PO-2,green,1,1,0,no" in download.value.path().read_text("utf-8-sig")
    page.get_by_role("link", name="PO-2").click()
    expect(page.locator(".job")).to_have_count(1)


def test_an_administrator_adds_tests_resends_and_deletes_a_webhook(server, project, open_page):
    page = open_page(server)
    page.goto(f"/webhooks?project={project}")
    with Receiver(lambda _: 500) as receiver:
        page.get_by_label("Address").fill(receiver.url)
        page.get_by_label("The final result").check()
        page.get_by_role("button", name="Add webhook").click()
        expect(page.locator(".secret")).to_contain_text("whsec_")
        secret = page.locator(".secret").inner_text()
        page.get_by_role("link", name="Done").click()
        page.get_by_role("link", name=receiver.url).click()
        page.get_by_role("button", name="Send a test event").click()
        expect(page.locator(".log summary")).to_contain_text("The receiver answered 500", timeout=30_000)
        receiver.answer = lambda _: 204
        page.get_by_role("button", name="Resend", exact=True).click()
        expect(page.locator(".log .badge")).to_have_text("Delivered", timeout=30_000)
    assert receiver.accepted[0].verified(secret)["type"] == "webhook.test"
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_text("Address, events and secret").click()
    page.get_by_role("button", name="Delete webhook").click()
    expect(page.get_by_role("heading", name="Add a webhook")).to_be_visible()
    expect(page.locator("table")).to_have_count(0)

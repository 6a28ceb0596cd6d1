from playwright.sync_api import expect

from tests.support.daemons import eventually
from tests.support.data_sets import upload
from tests.support.models import tiny_model
from tests.support.versions import CONFUSED, as_zip, fruit

SLOW = {"timeout": 120_000}


def test_a_worse_model_is_uploaded_refused_and_overridden(server, project, open_page, tmp_path):
    test_id = upload(server.api, as_zip(fruit(12)), project=project, name="dock", labelled_by="a script")
    eventually(lambda: server.api.post(f"/v1/datasets/{test_id}/freeze").is_success)
    page = open_page(server)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/models?project={project}")
    page.locator("#upload [type=file]").set_input_files(tiny_model(tmp_path / "<b>confused.onnx", CONFUSED))
    page.get_by_role("button", name="Upload").click()
    page.get_by_role("button", name="Promote").click(**SLOW)

    expect(page.locator("#verdict")).to_contain_text("The candidate is worse", **SLOW)
    expect(page.get_by_role("row", name="green")).to_contain_text("▼ -100.0")
    page.get_by_label("Reason").fill("The names were swapped on purpose")
    page.get_by_role("button", name="Override the refusal").click()
    expect(page.locator("#verdict")).to_contain_text("admin put it into service all the same: The names were")
    page.goto(f"/models?project={project}")
    expect(page.locator("#live h2")).to_have_text("<b>confused")
    expect(page.locator("#switches")).to_contain_text("swapped on purpose")

from playwright.sync_api import expect

from tests.support.models import scene, things


def upload(page, data):
    page.set_input_files("[type=file]", {"name": "棚.png", "mimeType": "image/png", "buffer": data})


def test_a_photo_shows_its_boxes_and_counts_and_the_slider_filters_them(server, project, open_page):
    page = open_page(server, viewport={"width": 390, "height": 800})
    page.goto(f"/?project={project}")
    found = things(("red", 0.9), ("red", 0.6), ("blue", 0.1))
    upload(page, scene(*found, scale=4))

    expect(page.locator(".box")).to_have_count(2)
    expect(page.locator("#counts tbody tr")).to_have_text(["red2"])
    photo, box = page.locator("#photo img").bounding_box(), page.locator(".box").last.bounding_box()
    zoom = 320 / photo["width"]
    corner = [round((box[axis] - photo[axis]) * zoom) for axis in "xy"]
    assert [*corner, round(box["width"] * zoom)] == [*found[0].box[:2], 24]
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.fill("#slider", "0.05")
    expect(page.locator("#counts tbody tr")).to_have_text(["red2", "blue1"])
    page.fill("#slider", "0.8")
    expect(page.locator("#total")).to_have_text("1")

    upload(page, b"%PDF-1.7")
    expect(page.get_by_role("alert")).to_contain_text("PDF")


def test_the_page_counts_what_the_project_reports(server, project, open_page):
    rules = {"labels": ["red", "blue"], "per_label": {"blue": {"confidence": 0.05}}}
    server.api.patch(f"/v1/projects/{project}/policy", json=rules).raise_for_status()
    page = open_page(server)
    page.goto(f"/?project={project}")
    upload(page, scene(*things(("red", 0.9), ("green", 0.9), ("blue", 0.1))))
    expect(page.locator("#counts tbody tr")).to_have_text(["red1", "blue1"])


def test_a_key_made_on_its_page_works_and_its_name_stays_text(server, open_page):
    page = open_page(server)
    page.goto("/keys")
    page.get_by_label("Name").fill("<img src=x>")
    page.get_by_role("button", name="Create key").click()
    with server.client(page.wait_for_selector(".secret").inner_text()) as client:
        assert client.get("/v1/me").json()["role"] == "client"
    page.get_by_role("link", name="Done").click()
    expect(page.get_by_role("row", name="<img src=x>")).to_be_visible()

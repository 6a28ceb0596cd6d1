"""Correcting boxes in the editor, in Chromium."""

import io
import json

import numpy as np
import pillow_heif
import pytest
import skimage.data
from PIL import Image
from playwright.sync_api import expect

from tests.support.daemons import eventually
from tests.support.editor import LOOK_MS, Dock, Editor
from tests.support.models import Thing, scene

# What a camera stores for each EXIF orientation, given the upright picture.
TURNS = Image.Transpose
STORED = {
    1: None,
    2: TURNS.FLIP_LEFT_RIGHT,
    3: TURNS.ROTATE_180,
    4: TURNS.FLIP_TOP_BOTTOM,
    5: TURNS.TRANSPOSE,
    6: TURNS.ROTATE_90,
    7: TURNS.TRANSVERSE,
    8: TURNS.ROTATE_270,
}
RED = Thing("red", 0.4, (64, 64, 128, 112))
NEVER_MET = json.dumps({"blue": 99})  # sends any photo to review


@pytest.fixture
def dock(server, project):
    return Dock(server, project)


@pytest.fixture
def editor(open_page, dock):
    return Editor(open_page(dock.server, dock.key))


@pytest.fixture(scope="module")
def cat():
    """A real photo, paled so that the tiny model finds only the dark red patch on it."""
    pixels = np.asarray(Image.fromarray(skimage.data.chelsea()).resize((640, 448))) // 2 + 110
    pixels[192:256, 256:352] = (80, 0, 0)
    return Image.fromarray(pixels)


def saved(image, kind="JPEG", orientation=1):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    stored = image if orientation == 1 else image.transpose(STORED[orientation])
    stored.save(file, kind, exif=exif, **({"quality": 95, "subsampling": 0} if kind == "JPEG" else {}))
    return file.getvalue()


def test_a_reviewer_signs_in_and_corrects_a_photo_to_a_pixel_at_any_zoom_and_rotation(open_page, dock, cat):
    jobs = [dock.job(saved(cat, orientation=orientation)) for orientation in STORED]
    editor = Editor(open_page(dock.server, key=None)).open()
    editor.sign_in(dock.key)
    for job, turns in zip(editor.each_of(jobs), [0, 2, 0, 4, 1, 5, 3, 4], strict=True):
        [proposal] = job["result"]["detections"]
        x1, y1, x2, y2 = proposal["box"]
        if turns:
            editor.zoom((340, 240), turns)
        editor.press("h")
        assert editor.difference(cat, (300, 220, 390, 290)) < 5
        editor.press("h")
        editor.click((320, 230))
        editor.drag((x2, y2), (331, 243))
        editor.drag((345, 225), (389, 281))
        editor.press("3")
        editor.decide()
        assert dock.final(job) == [("blue", [345, 225, 389, 281]), ("red", [x1, y1, 331, 243])]
    editor.is_in("empty")


def test_heic_and_tiff_photos_are_shown(dock, editor, cat):
    heic = io.BytesIO()
    pillow_heif.from_pillow(cat).save(heic, quality=90, enc_params={"preset": "ultrafast"})
    jobs = [dock.job(image, expected_counts=NEVER_MET) for image in (heic.getvalue(), saved(cat, "TIFF"))]
    for _ in editor.open().each_of(jobs):
        editor.press("h")
        assert editor.difference(cat, (10, 10, 630, 438)) < 5
        editor.decide()


def test_a_large_photo_comes_reduced_and_shows_every_pixel_on_zoom(dock, editor):
    photo = Image.new("RGB", (6000, 4000), "grey")
    photo.paste(Image.fromarray(np.tile(np.uint8([0, 255]), (200, 100))), (2900, 1900))  # stripes of one pixel
    job, fetched = dock.job(saved(photo), expected_counts=NEVER_MET), []
    editor.page.on("request", lambda request: "/image" in request.url and fetched.append(request.url))
    editor.open(job)
    assert ["size=" in url for url in fetched] == [True]
    editor.zoom((3000, 2000), 16)
    editor.page.mouse.move(0, 0)
    eventually(lambda: editor.difference(photo, (2985, 1985, 3015, 2015)) < 50, 20)  # blurred, it would be 127
    editor.drag((3000, 2000), (2990, 1995), button="right")
    editor.drag((2991, 1993), (3004, 2011))
    editor.decide()
    assert dock.final(job) == [("red", [2991, 1993, 3004, 2011])]


def test_a_corner_dragged_past_its_opposite_or_off_the_photo_gives_a_normal_box(dock, editor):
    job = dock.job(scene(RED))
    editor.open(job).click((100, 100))
    editor.drag((64, 64), (150, 140))
    editor.drag((300, 230), (330, 260))
    editor.drag((310, 243), (400, 243))
    editor.decide()
    assert dock.final(job) == [("red", [128, 112, 150, 140]), ("red", [300, 230, 320, 256])]


def test_a_small_box_is_drawn_and_picked_inside_a_large_one(dock, editor):
    job = dock.job(scene(Thing("red", 0.4, (16, 16, 304, 240))))
    editor.open(job).drag((100, 100), (110, 108))
    editor.click((200, 200))
    editor.click((105, 104))
    editor.press("2")
    editor.click((105, 104))  # again, for the box beneath
    editor.press("3")
    editor.page.keyboard.down("Shift")
    editor.drag((150, 150), (170, 160))
    editor.page.keyboard.up("Shift")
    editor.decide()
    assert dock.final(job) == [
        ("blue", [16, 16, 304, 240]),
        ("blue", [150, 150, 170, 160]),
        ("green", [100, 100, 110, 108]),
    ]


def test_the_keyboard_alone_does_every_edit(dock, editor):
    sure, wrong = Thing("green", 0.9, (8, 8, 32, 32)), Thing("blue", 0.3, (200, 8, 232, 40))
    job = dock.job(scene(RED, sure, wrong, Thing("blue", 0.15, (200, 160, 240, 200))))
    editor.open(job).press("Tab", "Delete")  # the most doubtful comes first
    editor.press("Tab", "ArrowRight", "ArrowRight", "Alt+ArrowDown", "Shift+ArrowLeft", "3")
    editor.press("Escape", "a")
    editor.press("n", "Control+z", "Control+z", "Control+Shift+z")
    editor.decide("Control+Enter")
    assert dock.final(job) == [("blue", [66, 74, 129, 122]), ("blue", [200, 160, 240, 200]), ("green", [8, 8, 32, 32])]


def test_doubt_shows_without_colour_and_a_near_miss_counts_only_once_adopted(dock, editor):
    job = dock.job(scene(RED, Thing("red", 0.9, (8, 8, 32, 32)), Thing("red", 0.15, (200, 160, 240, 200))))
    page = editor.open(job).page
    expect(page.locator("#stage .caption")).to_have_text(["+ red 0.15", "red", "? red 0.40"])
    dashes = page.locator("#stage .outline").evaluate_all("all => all.map(e => getComputedStyle(e).strokeDasharray)")
    assert len(set(dashes)) == 3
    editor.decide()
    assert dock.final(job) == [("red", [8, 8, 32, 32]), ("red", [64, 64, 128, 112])]


def test_fingers_resize_draw_and_pinch(open_page, dock):
    job = dock.job(scene(RED))
    page = open_page(dock.server, dock.key, has_touch=True, viewport={"width": 820, "height": 1180})
    editor = Editor(page).open(job)
    page.touchscreen.tap(*editor.on_screen((100, 90))[0])
    editor.touch([(134, 118), (154, 128)])  # some way off the corner
    fitted = editor.outline()[1][0]
    editor.touch([(180, 150), (160, 150)], [(220, 150), (240, 150)])
    assert editor.outline()[1][0] == pytest.approx(2 * fitted, rel=0.01)
    editor.touch([(200, 160), (230, 190)])
    page.get_by_role("option", name="green").tap()
    page.wait_for_timeout(LOOK_MS)
    page.get_by_role("button", name="Submit").tap()
    assert dock.final(job) == [("green", [200, 160, 230, 190]), ("red", [64, 64, 148, 122])]


def test_label_search_leaves_an_input_method_its_keys_and_counts_follow(dock, editor):
    dock.set_policy(extra_labels=["ミカン", "<b>box</b>"], guidelines="<i>Leave out</i> stalks.")
    job = dock.job(scene(RED), expected_counts=json.dumps({"ミカン": 1}))
    page = editor.open(job).page
    expect(page.locator("#guidelines p")).to_have_text("<i>Leave out</i> stalks.")
    expect(page.locator("#reasons")).to_contain_text("A count differs")
    expect(page.get_by_role("option", name="ミカン")).to_contain_text("expected 1 ≠0")
    editor.press("Tab", "l")
    page.keyboard.insert_text("みか")
    expect(page.get_by_role("option")).to_have_count(1)
    page.locator("#search").dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    expect(page.locator("#search")).to_be_focused()
    editor.press("Enter")
    expect(page.get_by_role("option", name="ミカン")).to_contain_text("expected 1 ✓1")
    expect(page.get_by_role("option", name="<b>box</b>")).to_be_visible()
    editor.decide()
    assert dock.final(job) == [("ミカン", [64, 64, 128, 112])]


def test_the_keys_are_listed_in_japanese_and_do_nothing_while_the_list_is_open(open_page, dock):
    job = dock.job()
    editor = Editor(open_page(dock.server, dock.key, locale="ja-JP")).open(job)
    editor.press("Tab", "?", "Delete")
    expect(editor.page.get_by_role("dialog")).to_contain_text("送信して次の画像へ")
    editor.press("Escape")
    editor.decide()
    assert dock.final(job) == [("red", [8, 8, 32, 32])]


def test_no_drag_makes_a_box_that_is_empty_or_outside_the_photo(dock, editor):
    random = np.random.default_rng(0)
    corners = np.sort(random.uniform(0, 98, (2000, 2, 2)), axis=1) + np.array([[0], [1]])
    cases = np.hstack([corners.reshape(-1, 4), random.integers(-1, 2, (2000, 2)), random.normal(0, 60, (2000, 2))])
    script = """async (cases) => {
        const { between, moved, resized } = await import("/static/review/editor/geometry.js");
        const photo = { width: 100, height: 100 };
        return JSON.stringify(JSON.parse(cases).map(([x1, y1, x2, y2, across, down, x, y]) => [
            moved([x1, y1, x2, y2], { x, y }, photo),
            resized([x1, y1, x2, y2], { x: across, y: down }, { x, y }, photo),
            between({ x: x1, y: y1 }, { x, y }, photo),
        ]));
    }"""
    boxes = np.array(json.loads(editor.open().page.evaluate(script, json.dumps(cases.tolist()))))
    sizes = boxes[..., 2:] - boxes[..., :2]
    assert boxes.min() >= 0
    assert boxes.max() <= 100 + 1e-9
    assert sizes.min() >= 1 - 1e-9
    assert sizes[:, 0] == pytest.approx(corners[:, 1] - corners[:, 0])


def test_the_page_is_for_reviewers_of_the_project(service):
    service.api.post("/v1/projects", json={"name": "dock"})
    reviewer = service.key("reviewer", "dock")
    assert service.api.get("/review?project=dock", headers=reviewer).status_code == 200
    assert service.api.get("/review?project=default", headers=reviewer).status_code == 403
    assert service.api.get("/review", headers=service.key("client")).status_code == 403
    assert service.api.get("/review?project=nowhere").status_code == 404

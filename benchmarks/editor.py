"""The review editor in Chromium, without a GPU: from a key press to the next image, and frames with 500 boxes."""

import io
import json
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skimage.data
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.support.editor import Dock, Editor
from tests.support.models import LABELS, tiny_model
from tests.support.reference import program
from tests.support.server import Server

NEXT_IMAGE_MS, FRAME_MS = 100, 1000 / 30
SIZES = {"640 x 480": ((640, 480), 15), "24 MP": ((6000, 4000), 10)}
BOXES = 500

# An image is on screen when the frame after the one that drew it begins.
TIME_PRESSES = """() => {
    window.waits = [];
    const editor = document.querySelector("#editor");
    let pressed, job;
    addEventListener("keydown", (event) => ([pressed, job] = [event.timeStamp, editor.dataset.job]), true);
    new MutationObserver(() => {
        if (!job || !editor.dataset.job || editor.dataset.job === job) return;
        job = undefined;
        requestAnimationFrame(() => waits.push(performance.now() - pressed));
    }).observe(editor, { attributeFilter: ["data-job"] });
}"""

# One input in every frame. `from` is where the mouse is, and may be held down.
TIME_FRAMES = """async ({ action, from: [x, y] }) => {
    const stage = document.querySelector("#stage");
    const times = [];
    for (let frame = 0; frame <= 120; frame++) {
        const swing = Math.sin(frame / 8);
        stage.dispatchEvent(action === "zoom"
            ? new WheelEvent("wheel", { clientX: x, clientY: y, deltaY: -30 * swing })
            : new PointerEvent("pointermove", { pointerId: 1, clientX: x + 90 * swing, clientY: y + 60 * swing }));
        await new Promise(requestAnimationFrame);
        times.push(performance.now());
    }
    return times.slice(1).map((time, frame) => time - times[frame]);
}"""


def photo(size):
    grain = np.random.default_rng(0).integers(0, 12, (size[1], size[0], 1), np.uint8)
    pixels = np.asarray(Image.fromarray(skimage.data.coffee()).resize(size)).clip(0, 243) + grain
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90)
    return file.getvalue()


def crowd(route):
    """Fill a claim with boxes, a tenth of them doubtful."""
    response = route.fetch()
    if response.status != 200:
        return route.fulfill(response=response)
    task = response.json()
    cell = np.array([task["width"] / 25, task["height"] / 20])
    corners = [cell * (at % 25 + 0.1, at // 25 + 0.1) for at in range(BOXES)]
    task["proposals"] = [
        {"label": LABELS[at % 3], "box": [*corner, *(corner + 0.8 * cell)], "confidence": 0.4, "doubtful": at % 10 == 0}
        for at, corner in enumerate(corners)
    ]
    return route.fulfill(json=task)


def report(name, times, target):
    median, slow = np.percentile(times, [50, 95])
    print(f"{name:<46}{median:7.1f}{slow:7.1f}{max(times):7.1f}   95% under {target:.0f}")


def time_presses(name, editor, jobs):
    editor.page.evaluate(TIME_PRESSES)
    for job in jobs[1:]:
        editor.decide()  # as soon as the editor allows
        editor.shows(job)
    editor.outline()
    report(f"{name}: key press to next image", editor.page.evaluate("waits"), NEXT_IMAGE_MS)


def time_frames(name, editor, job):
    page = editor.page
    page.route("**/claim", crowd)
    editor.open(job)
    in_a_box = editor.size * (12.5 / 25, 10.5 / 20)

    def frames(action, button=None):
        [start] = editor.on_screen(in_a_box)
        page.mouse.move(*start)
        if button:
            page.mouse.down(button=button)
        times = page.evaluate(TIME_FRAMES, {"action": action, "from": start})
        report(f"{name}, {BOXES} boxes: frame, {action}", times, FRAME_MS)
        if button:
            page.mouse.up(button=button)

    editor.click(in_a_box)
    frames("move a box", "left")
    frames("zoom")
    editor.zoom(in_a_box, 2)
    frames("pan", "right")


def main():
    with (
        TemporaryDirectory() as folder,
        Server(Path(folder), tiny_model(Path(folder) / "tiny.onnx"), inference_workers=1) as server,
        sync_playwright() as playwright,
        closing(
            playwright.chromium.launch(
                executable_path=program("chromium", "chromium"),
                args=["--disable-gpu", "--disable-background-networking"],
            )
        ) as browser,
    ):
        print(f"{'milliseconds':<46}{'median':>7}{'95%':>7}{'worst':>7}   target")
        for name, (size, count) in SIZES.items():
            project = server.api.post("/v1/projects", json={"name": f"width-{size[0]}"}).json()["name"]
            dock, image = Dock(server, project), photo(size)
            jobs = [dock.job(image, expected_counts=json.dumps({"blue": 99})) for _ in range(count + 1)]
            with browser.new_context(base_url=server.url, viewport={"width": 1440, "height": 900}) as context:
                editor = Editor(context.new_page()).open()
                editor.sign_in(dock.key)
                time_presses(name, editor.shows(jobs[0]), jobs)
                time_frames(name, editor, jobs[-1])


if __name__ == "__main__":
    main()

"""The review editor in a browser, worked as a person works it: by what is on the screen."""

import io
import re

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.support.daemons import eventually
from tests.support.models import scene, things

LOOK_MS = 450  # The editor ignores a verdict that comes sooner.


class Dock:
    """A project with a reviewer, on a running server."""

    def __init__(self, server, project, **policy):
        self.server, self.project = server, project
        self.set_policy(audit_rate=0, second_opinion_rate=0, **policy)
        self.key = self.new_reviewer("reviewer-1")

    def set_policy(self, **rules):
        self.server.api.patch(f"/v1/projects/{self.project}/policy", json=rules).raise_for_status()

    def new_reviewer(self, name):
        body = {"name": f"{name}-of-{self.project}", "role": "reviewer", "project": self.project}
        return self.server.api.post("/v1/keys", json=body).raise_for_status().json()["key"]

    def job(self, image=None, **fields):
        """A job in review. By default its image has one doubtful red thing, at (8, 8, 32, 32)."""
        job = self.server.submit(image or scene(*things(("red", 0.4))), wait=30, project=self.project, **fields)
        assert job["status"] == "in_review", job
        return job

    def now(self, job):
        return self.server.api.get(f"/v1/jobs/{job['id']}").json()

    def final(self, job):
        """The labels and boxes of the job's final revision, once a reviewer has given it."""
        result = eventually(lambda: (result := self.now(job)["result"])["final"] and result, 15)
        assert result["decided_by"] == "reviewer"
        return sorted((found["label"], found["box"]) for found in result["detections"])

    def claim(self, key):
        with self.server.client(key) as client:
            response = client.post("/v1/reviews/claim").raise_for_status()
        return response.json() if response.status_code == 200 else None


class Editor:
    def __init__(self, page):
        self.page = page
        self.root, self.notices = page.locator("#editor"), page.locator("#notices")

    def open(self, job=None):
        self.page.goto("/review")
        return self.shows(job) if job else self

    def shows(self, *jobs):
        """Wait for one of these jobs, which becomes `job`."""
        by_id = {job["id"]: job for job in jobs}
        expect(self.root).to_have_attribute("data-job", re.compile("|".join(by_id)), timeout=15_000)
        self.job = job = by_id[self.root.get_attribute("data-job")]
        self.size = np.array([job["result"]["width"], job["result"]["height"]])
        return self

    def each_of(self, jobs):
        """The jobs, in the order in which they come on screen."""
        waiting = list(jobs)
        while waiting:
            waiting.remove(self.shows(*waiting).job)
            yield self.job

    def is_in(self, state):
        expect(self.root).to_have_attribute("data-state", state, timeout=15_000)

    def sign_in(self, secret, name=""):
        self.page.get_by_label("Name", exact=True).fill(name)
        self.page.get_by_label("Password or API key").fill(secret)
        self.page.get_by_role("button", name="Sign in").click()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def decide(self, key="Space"):
        self.page.wait_for_timeout(LOOK_MS)
        self.press(key)

    def outline(self):
        """The photo's top left corner on the screen, and its size there."""
        x, y, width, height = self.page.evaluate("""async () => {
            await new Promise(requestAnimationFrame);
            const { x, y, width, height } = document.querySelector("#stage .edge").getBoundingClientRect();
            return [x, y, width, height];
        }""")
        return np.array([x, y]), np.array([width, height])

    def on_screen(self, *points):
        corner, extent = self.outline()
        return (corner + np.array(points) * extent / self.size).tolist()

    def click(self, point):
        self.page.mouse.click(*self.on_screen(point)[0])

    def drag(self, start, end, button="left"):
        start, end = self.on_screen(start, end)
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up(button=button)

    def zoom(self, around, turns):
        before = self.outline()[1][0]
        self.page.mouse.move(*self.on_screen(around)[0])
        self.page.mouse.wheel(0, -100 * turns)
        eventually(lambda: self.outline()[1][0] != before, 5)

    def touch(self, *strokes):
        """One finger for each stroke, which is a start and an end on the photo."""
        ends = np.array([self.on_screen(*stroke) for stroke in strokes])
        tools = self.page.context.new_cdp_session(self.page)
        for kind, share in (("touchStart", 0), ("touchMove", 0.5), ("touchMove", 1)):
            places = (ends[:, 0] + share * (ends[:, 1] - ends[:, 0])).tolist()
            fingers = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
            tools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        # Fingers rest before they lift. Otherwise Chromium sees a fling, and takes the next tap as stopping it.
        self.page.wait_for_timeout(200)
        tools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def difference(self, photo, box):
        """The mean difference, of 255, between the screen and this part of the photo, which must line up with it."""
        (x1, y1), (x2, y2) = np.round(self.on_screen(box[:2], box[2:])).tolist()
        shot = self.page.screenshot(clip={"x": x1, "y": y1, "width": x2 - x1, "height": y2 - y1})
        seen = Image.open(io.BytesIO(shot)).convert("RGB").resize(photo.crop(box).size, Image.Resampling.BOX)
        shifts = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
        parts = [np.asarray(photo.crop(tuple(np.add(box, shift * 2))), float) for shift in shifts]
        in_place, *shifted = np.abs(np.array(parts) - np.asarray(seen)).mean(axis=(1, 2, 3))
        return in_place if in_place <= min(shifted) else np.inf

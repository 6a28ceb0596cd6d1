"""Live quality at full size: `python -m benchmarks.quality [PART...]`, with the parts named in PARTS."""

import sys
import tempfile
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import cv2
import numpy as np
from sqlalchemy import text

from kenpin.reports.quality_charts import Chart, Line
from kenpin.shapes.detections import Detections
from kenpin.store.database import Database
from kenpin.store.ids import first_id_at, now
from kenpin.vision.detector import Detector
from kenpin.vision.exposure import brightness_and_sharpness
from tests.support import quality_simulations as simulations
from tests.support.audit_history import History
from tests.support.audited_photos import YOLO, coco_val
from tests.support.quality_simulations import Population, Week, alarms, fixed_camera, stream
from tests.support.reference import reference
from tests.support.server import Server

MODEL = "models/yolo11n.onnx"
WEEKS = {
    "no backlog": Week(),
    "backlog, changing rate": Week(reviewed=0.6, audited=0.6, rates=(0.02, 0.1)),
    "half the reviews expire": Week(reviewed=0.5, expired=True, audited=0.6, rates=(0.02, 0.1)),
    "20% waved through": Week(waved_through=0.2),
    "one burst, half reviewed": Week(hours=0.01, reviewed=0.5),
}


def estimates():
    """Bias of precision, recall, wrong images and wrong counts (target 0.01); lowest coverage (target 90%)."""
    for label in ("person", None):
        population = Population(coco_val(label))
        for name, week in WEEKS.items():
            judged = simulations.judge_estimates(population, week, runs=200)
            print(f"{label or 'all labels'}, {name}: reviewed-only bias {judged['reviewed_only']['bias'][:4].round(3)}")
            print(f"  undefined in {judged['undefined']} of 200 runs")
            for side in ("model", "delivered"):
                truth, bias, coverage = judged[side].values()
                print(f"  {side}: truth {truth[:4].round(3)}, bias {bias[:4].round(3)}, coverage {coverage.min():.0%}")


def certificates():
    """Certified (target 80% at 2%), median accepted (target 45% at 2%) and broken (target 5%), in 1,000 runs."""
    population = Population(coco_val("person"))
    for target in (0.02, 0.034, 0.05):
        accepted, wrong = simulations.judge_certificates(population, target, 3000, runs=1000)
        print(
            f"{target:.1%}: {len(accepted) / 1000:.1%}, {np.median(accepted):.1%}, {(wrong > target).sum() / 1000:.1%}"
        )


def _look(pixels, result):
    score = float(result.scores.mean()) if len(result) else None
    return *brightness_and_sharpness(pixels), sorted(set(result.labels)), len(result), score


def drifting(names=("coco_val", "coco128")):
    """Photos until an alert (target 200), false alerts in 50,000 (target under 1), cost (target 3% of inference)."""
    random, detector = np.random.default_rng(0), Detector(reference(MODEL))
    changes = {"halved": lambda pixels: pixels // 2, "blurred": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 1.5)}
    for name in names:
        looks, seconds = {key: [] for key in ("steady", *changes)}, np.zeros(2)
        for path in sorted(reference(f"data/{name}/images").rglob("*.jpg")):
            start, found, middle = time.process_time(), detector.detect(path.read_bytes(), 0.02), time.process_time()
            brightness_and_sharpness(found.pixels)
            seconds += middle - start, time.process_time() - middle
            # The detections stay as they were, so the image statistics alone must raise the alert.
            for key, rows in looks.items():
                rows.append(_look(changes.get(key, np.asarray)(found.pixels), found.candidates.above(0.25)))

        def some(key, count, looks=looks):
            return [looks[key][n] for n in random.integers(len(looks[key]), size=count)]

        false = [len(alarms(stream(some("steady", 50_000), random))) for _ in range(2)]
        print(f"{name}: false alerts {false}, statistics cost {seconds[1] / seconds[0]:.2%}")
        for key in changes:
            starts = random.integers(200, 2000, 30)
            print(f"  {key}: {max(_delay(some('steady', at) + some(key, 400), at, random) for at in starts)} at worst")


def daylight():
    """The same for a fixed camera whose light swings by 25% either way each day."""
    random = np.random.default_rng(0)
    for per_day in (300, 3000):
        false = len(alarms(stream(fixed_camera(50_000, random, per_day), random, per_day)))
        delays = []
        for at in random.integers(200, 3000, 30):
            rows = fixed_camera(at + 400, random, per_day)
            delays.append(_delay(rows[:at] + [(b / 2, *rest) for b, *rest in rows[at:]], at, random, per_day))
        print(f"fixed camera, {per_day} a day: false alerts {false}, halved {max(delays)} at worst")


def _delay(looks, at, random, per_day=1000):
    return next((end - at for end, _ in alarms(stream(looks, random, per_day)) if end > at), np.inf)


def api():
    """The real model and server, with two reviewers who answer with the truth: estimates beside the true values."""
    photos, folder = coco_val("person"), reference("data/coco_val/images")
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch), reference(MODEL)) as server:
        server.api.patch("/v1/projects/default/policy", json={"labels": ["person"], "audit_rate": 0.6})
        jobs = [server.submit((folder / name).read_bytes()) for name in photos.names]
        truths = {job["id"]: truth for job, truth in zip(jobs, photos.truths, strict=True)}
        for name in "ab":
            key = server.api.post("/v1/keys", json={"name": name, "role": "reviewer"}).json()["key"]
            with server.client(key) as reviewer:
                while (claim := reviewer.post("/v1/reviews/claim")).status_code == 200:
                    task = claim.json()
                    objects = [
                        {"label": each["label"], "box": each["box"]} for each in truths[task["job_id"]].records()
                    ]
                    answer = {"lease": task["lease"], "objects": objects}
                    reviewer.post(f"/v1/reviews/{task['id']}/submit", json=answer).raise_for_status()
        report = server.api.get("/v1/projects/default/quality").json()
    served = replace(photos, candidates=[Detections.from_records(job["result"]["detections"]) for job in jobs])
    population = Population(served)
    for side, corrected in (("model", False), ("delivered", population.routed)):
        for measure, truth in zip(simulations.MEASURES, population.truth(np.arange(len(jobs)), corrected), strict=True):
            found = report[side][measure]
            print(
                f"{side} {measure}: truth {truth:.3f}, estimate {found['value']:.3f} {np.round(found['interval'], 3)}"
            )


def page():
    """The quality page with a million jobs in its week, 2% of them audited (target 1 s). The first load scores them."""
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch), reference(MODEL)) as server:
        server.api.patch("/v1/projects/default/policy", json={"labels": ["person"], "audit_rate": 1})
        server.kill("serve")
        _load_a_million(Database(f"sqlite:///{server.data_dir}/kenpin.db"))
        server.start()
        for path, times in (("/quality", 5), ("/quality/certify", 1)):
            for _ in range(times):
                start = time.perf_counter()
                server.api.get(path).raise_for_status()
                print(f"{path}: {time.perf_counter() - start:.2f} s")


def _load_a_million(db):
    """The audited jobs are whole. Each has 49 bare copies, since the page reads no more of the others."""
    history, ago = History(db, np.random.default_rng(0)), timedelta(days=6)
    for source in range(10):
        history.add_photos(coco_val("person"), 2000, ago, source=f"dock-{source}", rate=1)
    history.write()
    with db.write() as connection:
        for table, keys, wanted in (("jobs", {"id"}, "1"), ("reviews", {"id", "job_id"}, "kind = 'review'")):
            columns = connection.execute(text(f"SELECT * FROM {table} LIMIT 0")).keys()
            copies = ", ".join(f"{name} || n" if name in keys else name for name in columns)
            numbers = "WITH RECURSIVE copy(n) AS (SELECT 10 UNION ALL SELECT n + 1 FROM copy WHERE n < 58)"
            connection.execute(
                text(f"{numbers} INSERT INTO {table} SELECT {copies} FROM {table} CROSS JOIN copy WHERE {wanted}")
            )
        connection.execute(text("UPDATE tallies SET images = 50, merged = 1"))
        for name in ("photos", "bulk photos", "answers"):
            connection.execute(
                text("REPLACE INTO quality_bookmarks VALUES (:a, :b)"), {"a": name, "b": first_id_at(now())}
            )
    db.close()


def figure():
    """Writes the figure of docs/quality.md."""
    population, lines = Population(coco_val("person"), YOLO), []
    lowest = np.array([1 - each.scores.min(initial=1) for each in population.results])
    has_objects = np.array([len(each) > 0 for each in population.results])
    for photos, among in (("all photos", np.ones_like(has_objects)), ("without empty results", has_objects)):
        for rule, value in (("Doubt", population.doubt), ("Lowest confidence", lowest)):
            taken = [among & (value <= limit) for limit in np.unique(value[among])]
            points = [(rows.sum() / among.sum(), population.wrong[rows].mean()) for rows in taken]
            lines.append(Line(name=f"{rule}, {photos}", points=points))
            print(
                lines[-1].name, [f"{max((x for x, y in points if y <= most), default=0):.0%}" for most in (0.02, 0.05)]
            )
    names = {"x_name": "Photos accepted", "y_name": "Wrong among those accepted"}
    drawn = Chart(title="Risk against coverage", lines=lines, x="share", wide=True, **names).svg()
    Path("docs/risk-coverage.svg").write_text(
        str(drawn).replace(">", '><rect width="100%" height="100%" fill="#fff"/>', 1)
    )


PARTS = {part.__name__: part for part in (estimates, certificates, drifting, daylight, api, page, figure)}

if __name__ == "__main__":
    for part in sys.argv[1:] or [name for name in PARTS if name != "figure"]:
        print(f"\n{PARTS[part].__doc__}")
        PARTS[part]()

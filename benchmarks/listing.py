"""Jobs, counts and CSV over a million jobs in PostgreSQL, through a real server.

    python -m benchmarks.listing [--jobs N] [--days N]

By default all jobs fall into the month that is counted, which is the worst case. Each has up to 9 boxes of 12 labels.
There are 8 sources and 10 jobs to a reference. A tenth were corrected by a person, and one in twenty waits for review.
"""

import argparse
import statistics
import tempfile
import threading
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import psutil
import psycopg

from tests.support.daemons import Postgres
from tests.support.models import tiny_model
from tests.support.server import Server

START = datetime(2026, 2, 28, 15, tzinfo=UTC)  # 1 March in Tokyo
MONTH = {"from": date(2026, 3, 1), "to": date(2026, 3, 31)}
COUNTS = "/v1/projects/default/counts"

LOAD = """
SET session_replication_role = replica;
SET work_mem = '256MB';
UPDATE projects SET time_zone = 'Asia/Tokyo';
CREATE TEMP TABLE made AS
    SELECT n, lpad(to_hex(micros), 13, '0') || left(md5(n::text), 19) AS id, to_timestamp(micros / 1e6) AS at,
           abs(hashint4(n)) AS luck, CASE WHEN n % 10 = 0 THEN 2 ELSE 1 END AS revision,
           CASE WHEN n % 1000 = 7 THEN 'failed' WHEN n % 20 = 1 THEN 'in_review' ELSE 'done' END AS status
    FROM generate_series(0, {jobs} - 1) n, LATERAL (SELECT {start} + n::bigint * {step} AS micros) moment;
INSERT INTO jobs (id, project, status, reference, source, filename, media_type, sha256, width, height, bulk, labelling,
                  attempts, revision, error, created_at)
    SELECT id, 'default', status, 'PO-' || lpad((n / 10)::text, 7, '0'), 'dock-' || luck % 8, n || '.jpg', 'image/jpeg',
           id || id, 640, 480, false, false, 1, revision, CASE WHEN status = 'failed' THEN 'Unusable.' END, at
    FROM made;
INSERT INTO predictions (job_id, model_id, engine, precision, capped, doubt, reasons, audit_probability, audit_draw,
                         brightness, sharpness, candidates)
    SELECT id, (SELECT id FROM models), 'onnxruntime', 'fp32', false, 0, '[]', 0, 1, 0.5, 0.5, '' FROM made;
INSERT INTO revisions (job_id, number, decided_by, author_id, final, policy_version, created_at)
    SELECT id, number, CASE number WHEN 1 THEN 'model' ELSE 'reviewer' END,
           CASE number WHEN 2 THEN (SELECT min(id) FROM accounts) END, status = 'done' AND number = revision, 1, at
    FROM made, generate_series(1, revision) number;
CREATE TEMP VIEW boxes AS
    SELECT made.*, number, position, 'label-' || (luck / 80 + position % 3) % 12 AS label
    FROM made, generate_series(1, revision) number, generate_series(1, luck / 8 % 9 + number - 1) position;
INSERT INTO detections SELECT id, number, position, label, 0.8, 10, 20, 110, 220 FROM boxes;
INSERT INTO tallies (project, quarter, source, has_reference, label, images, provisional_images, model_count,
                     final_count, provisional_count, merged)
    SELECT 'default', floor(date_part('epoch', at) / 900) AS quarter, 'dock-' || luck % 8, true, label, 0, 0,
           count(*) FILTER (WHERE number = 1), count(*) FILTER (WHERE number = revision),
           count(*) FILTER (WHERE status = 'in_review'), true
    FROM boxes WHERE status <> 'failed' GROUP BY 2, 3, 5
    UNION ALL
    SELECT 'default', floor(date_part('epoch', at) / 900), 'dock-' || luck % 8, true, NULL, count(*),
           count(*) FILTER (WHERE status = 'in_review'), 0, 0, 0, true
    FROM made WHERE status <> 'failed' GROUP BY 2, 3
    ORDER BY quarter;
"""


def load(url: str, jobs: int, days: int) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            LOAD.format(jobs=jobs, start=int(START.timestamp() * 1e6), step=days * 86_400_000_000 // jobs)
        )
        connection.execute("VACUUM ANALYZE")


def report(server: Server, title: str, target_ms: int, path: str, query: dict) -> None:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        server.api.get(path, params=query).raise_for_status()
        times.append((time.perf_counter() - started) * 1000)
    median = statistics.median(times)
    verdict = "" if median < target_ms else "  MISSED"
    print(f"{title:<42}{median:>7.0f} ms (worst {max(times):.0f}), target under {target_ms}{verdict}", flush=True)


def pages(server: Server, jobs: int) -> None:
    early = {"until": (START + timedelta(days=2)).isoformat()}
    server.api.get("/v1/jobs")
    for title, query in {
        "newest": {},
        "far back": early,
        "in review": {"status": "in_review"},
        "failed": {"status": "failed"},
        "of a source": {"source": "dock-3"},
        "of a reference": {"reference": f"PO-{jobs // 20:07}"},
        "with a label": {"label": "label-5"},
        "with a label that none has": {"label": "label-99"},
    }.items():
        report(server, f"50 jobs, {title}", 100, "/v1/jobs", {"project": "default"} | query)
    report(server, "The jobs page", 100, "/jobs", {})
    for by in ("day", "source", "total", "reference", "image"):
        title = f"A month's counts by {by}" + (", a page" if by in ("reference", "image") else "")
        report(server, title, 1000, COUNTS, MONTH | {"by": by})
    report(server, "The counts page", 1000, "/counts", MONTH)


def download(server: Server, query: dict) -> None:
    process, over = psutil.Process(server.processes["serve"].pid), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not over.wait(0.1):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    started = time.perf_counter()
    try:
        with server.api.stream("GET", f"{COUNTS}.csv", params=query) as response:
            rows = sum(chunk.count(b"\n") for chunk in response.iter_bytes()) - 1
    finally:
        over.set()
    memory = f"server {sizes[0] / 1e6:.0f} MB before, at most {max(sizes) / 1e6:.0f} MB; target constant"
    print(f"CSV by {query['by']}: {rows:,} rows in {time.perf_counter() - started:.1f} s; {memory}", flush=True)


def sheets(server: Server) -> None:
    for query in (
        MONTH | {"by": "day"},
        MONTH | {"by": "image", "to": MONTH["from"]},
        {"by": "reference"},
        {"by": "image"},
    ):
        download(server, query)


def check_totals(server: Server, url: str) -> None:
    [total] = server.api.get(COUNTS, params={"by": "total"}).json()["items"]
    newest = "jobs JOIN detections ON job_id = id AND detections.revision = jobs.revision WHERE status <> 'failed'"
    with psycopg.connect(url) as connection:
        counted = dict(connection.execute(f"SELECT label, count(*) FROM {newest} GROUP BY label").fetchall())
    assert {label: each["final_count"] for label, each in total["labels"].items()} == counted
    print(f"{total['images']:,} counted images with {sum(counted.values()):,} objects; the totals equal a recount")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=31)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        url, folder = postgres.new_database(), Path(scratch)
        with Server(folder, tiny_model(folder / "tiny.onnx"), database_url=url, inference_workers=1) as server:
            load(url, options.jobs, options.days)
            check_totals(server, url)
            pages(server, options.jobs)
            sheets(server)


if __name__ == "__main__":
    main()

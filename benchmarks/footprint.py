"""The embedded server's start, idle CPU, first photos of new shapes, and memory over many jobs of mixed sizes."""

import io
import random
import sys
import time

import psutil
from PIL import Image

from benchmarks.contenders import JOBS, kenpin_server
from benchmarks.load import send_photos
from benchmarks.peer_models import KENPIN_FLOAT
from benchmarks.serving import photos

IDLE_SECONDS = 20
STEPS = 10


def reshaped(photo, size):
    copy = io.BytesIO()
    Image.open(io.BytesIO(photo)).resize(size).save(copy, "JPEG")
    return copy.getvalue()


def processes(server):
    main = psutil.Process(server.processes["serve"].pid)
    return [main, *main.children(recursive=True)]


def cpu_seconds(server):
    return sum(sum(process.cpu_times()[:2]) for process in processes(server))


def main(jobs=20_000):
    coco, seeded = photos("data/coco_val/images"), random.Random(0)
    shapes = [reshaped(photo, (seeded.randrange(64, 1600), seeded.randrange(64, 1600))) for photo in coco[:45]]
    mixed = coco + shapes + photos("data/images/large")
    seeded.shuffle(mixed)
    with kenpin_server(KENPIN_FLOAT) as server:
        server.kill("serve")
        start = time.perf_counter()
        server.start()
        server.wait_for("/readyz")
        print(f"Ready after {time.perf_counter() - start:.1f} s (target: 5)")

        time.sleep(3)
        first, again = (send_photos([server.port], JOBS, shapes, len(shapes), concurrency=1) for _ in range(2))
        print(f"Slowest photo of a new shape: {max(first.seconds):.3f} s; once seen: {max(again.seconds):.3f} s")

        before = cpu_seconds(server)
        time.sleep(IDLE_SECONDS)
        print(f"Idle: {(cpu_seconds(server) - before) / IDLE_SECONDS:.2%} of one core (target: under 1%)")

        for step in range(1, STEPS + 1):
            send_photos([server.port], JOBS, mixed, jobs // STEPS)
            memory = [process.memory_full_info() for process in processes(server)]
            pss, rss = (sum(getattr(each, kind) for each in memory) / 1e6 for kind in ("pss", "rss"))
            print(f"After {step * jobs // STEPS:6} jobs: PSS {pss:.0f} MB, summed RSS {rss:.0f} MB (target: 1000)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

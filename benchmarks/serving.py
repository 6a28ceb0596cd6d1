"""Photos per second over HTTP: Kenpin against Ultralytics behind FastAPI and LitServe.

Every peer is tried briefly. The best for each row then runs again in full, beside Kenpin.
"""

import statistics
from collections import defaultdict
from itertools import product

from benchmarks import REFERENCE
from benchmarks.contenders import Kenpin, Peer
from benchmarks.load import send_photos
from benchmarks.peer_models import KENPIN_FLOAT, PEER_BUILDS, kenpin_int8
from kenpin.vision.cores import usable_cores

ROUNDS = 3
WORKS = ("coco", "large", "alone")


def photos(folder):
    return [path.read_bytes() for path in sorted((REFERENCE / folder).glob("*.jpg"))]


def measure(contender, works, full):
    """Photos per second on COCO and on large photos, and the milliseconds of one request alone."""
    coco, large = photos("data/coco_val/images"), photos("data/images/large")
    rounds, coco_count, large_count, alone_count = (ROUNDS, len(coco), 40, 30) if full else (1, 96, 20, 20)
    with contender.running() as (ports, path):
        send_photos(ports, path, coco, 64 if full else 48)
        trials = {
            "coco": lambda: send_photos(ports, path, coco, coco_count).per_second,
            "large": lambda: send_photos(ports, path, large, large_count).per_second,
            "alone": lambda: send_photos(ports, path, coco, alone_count, concurrency=1).median_ms,
        }
        figures = {work: statistics.median(trials[work]() for _ in range(rounds)) for work in works}
    shown = (f"{figures[work]:8.1f}" if work in figures else " " * 8 for work in WORKS)
    print(f"{contender!s:48}", *shown, flush=True)
    return figures


def main():
    print(f"{'Trial':48} {'COCO/s':>8} {'large/s':>8} {'alone ms':>8}")
    peers = [Peer(*each) for each in product(("fastapi", "litserve"), PEER_BUILDS, sorted({1, usable_cores()}))]
    trial = {peer: measure(peer, WORKS, full=False) for peer in peers}
    unquantised = [peer for peer in peers if "int8" not in peer.build]

    def best(among, work):
        return (min if work == "alone" else max)(among, key=lambda peer: trial[peer][work])

    ours, ours_int8 = Kenpin(KENPIN_FLOAT), Kenpin(kenpin_int8())
    rows = [
        ("COCO photos, no quantisation", "coco", ours, best(unquantised, "coco"), ">= 2"),
        ("COCO photos, INT8", "coco", ours_int8, best(peers, "coco"), ">= 2"),
        ("8-24 MP JPEGs, no quantisation", "large", ours, best(unquantised, "large"), ">= 2.5"),
        ("8-24 MP JPEGs, INT8", "large", ours_int8, best(peers, "large"), ">= 2.5"),
        ("COCO photos, against a plain endpoint", "coco", ours, Peer("fastapi", "pt", 1, tuned=False), ">= 3"),
        ("One request alone, no quantisation (ms)", "alone", ours, best(unquantised, "alone"), "<= 1.3"),
        ("One request alone, INT8 (ms)", "alone", ours_int8, best(peers, "alone"), "<= 1.3"),
        ("Celery and PostgreSQL, against embedded", "coco", Kenpin(KENPIN_FLOAT, distributed=True), ours, ">= 0.7"),
    ]
    print(f"\nMedian of {ROUNDS} rounds")
    finalists = defaultdict(set)
    for _, work, *contenders, _ in rows:
        for contender in contenders:
            finalists[contender].add(work)
    final = {contender: measure(contender, sorted(works), full=True) for contender, works in finalists.items()}
    print(f"\n{'':42} {'Kenpin':>7} {'other':>7} {'ratio':>6}  target")
    for title, work, kenpin, other, target in rows:
        a, b = final[kenpin][work], final[other][work]
        print(f"{title:42} {a:7.1f} {b:7.1f} {a / b:6.2f}  {target:7} ({other})")


if __name__ == "__main__":
    main()

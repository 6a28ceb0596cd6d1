"""`kenpin detect` on a folder against Ultralytics' own loop, in float and in INT8.

Each side runs as a user would start it, once to fill its caches and once timed. "Whole" is from start to exit.
"Running" leaves out the time before the first result.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import REFERENCE
from benchmarks.peer_models import KENPIN, KENPIN_FLOAT, kenpin_int8, peer_environment, peer_model

TARGET = 2
PEERS = {"int8": ("openvino-int8",), "float": ("openvino", "onnx", "pt")}

# Batches are slower on a CPU: photos of several shapes are then all padded to a square.
LOOP = """
import os, sys
model, folder, cores = sys.argv[1:]
os.sched_setaffinity(0, map(int, cores.split(",")))
from ultralytics import YOLO
for result in YOLO(model, task="detect").predict(folder, stream=True, verbose=False):
    print("photo", result.path, result.boxes.data.tolist(), flush=True)
"""

Command = Sequence[str | Path]


def make_folders(root: Path, photos: int, parts: int) -> tuple[Path, list[Path]]:
    """A folder of the photos, and the same photos dealt into parts."""
    whole, dealt = root / "all", [root / f"part-{part}" for part in range(parts)]
    for folder in (whole, *dealt):
        folder.mkdir(parents=True)
    for number, photo in enumerate(islice(cycle(sorted((REFERENCE / "data/coco_val/images").iterdir())), photos)):
        copy = shutil.copyfile(photo, whole / f"{number:06}.jpg")
        (dealt[number % parts] / copy.name).hardlink_to(copy)
    return whole, dealt


def rates(commands: Sequence[Command], photos: int) -> tuple[float, float]:
    """Photos per second, whole and running, of commands that share the work and print a line for each photo."""

    def arrivals(command: Command) -> list[float]:
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=peer_environment()
        ) as run:
            assert run.stdout is not None
            return [time.perf_counter() for line in run.stdout if line.startswith((b"photo", b"{"))]

    start = time.perf_counter()
    with ThreadPoolExecutor(len(commands)) as pool:
        times = sorted(moment for each in pool.map(arrivals, commands) for moment in each)
    if len(times) != photos:
        raise RuntimeError(f"expected {photos} results, got {len(times)} from {commands[0]}")
    return photos / (time.perf_counter() - start), (photos - 1) / (times[-1] - times[0])


def contenders(precision: str, peers: Sequence[str], whole: Path, dealt: list[Path]) -> dict[str, list[Command]]:
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))]
    model = kenpin_int8() if precision == "int8" else KENPIN_FLOAT
    found: dict[str, list[Command]] = {"Kenpin": [[KENPIN, "detect", whole, "--model", model, "--format", "jsonl"]]}
    for build in peers:
        loop = [sys.executable, "-c", LOOP, peer_model(build)]
        found[f"Ultralytics {build}"] = [[*loop, whole, ",".join(cores)]]
        found[f"Ultralytics {build}, a process per core"] = [[*loop, *pair] for pair in zip(dealt, cores, strict=True)]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=1000)
    parser.add_argument("--precision", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--all-peers", action="store_true", help="also the slower float builds, ONNX and .pt")
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    with TemporaryDirectory() as scratch:
        few = make_folders(Path(scratch, "few"), warm_up := max(40, cores), cores)
        many = make_folders(Path(scratch, "many"), options.photos, cores)
        for precision in options.precision:
            peers = PEERS[precision][: None if options.all_peers else 1]
            print(f"\n{f'{precision}, {options.photos} photos, per second':<48}{'whole':>8}{'running':>9}", flush=True)
            results = {}
            for name, commands in contenders(precision, peers, *many).items():
                rates(contenders(precision, peers, *few)[name], warm_up)
                results[name] = whole, running = rates(commands, options.photos)
                print(f"{name:<48}{whole:8.1f}{running:9.1f}", flush=True)
            ours = results.pop("Kenpin")
            ratios = [ours[column] / max(peer[column] for peer in results.values()) for column in (0, 1)]
            print(f"{f'Kenpin over the best peer (target {TARGET})':<48}{ratios[0]:8.2f}{ratios[1]:9.2f}")


if __name__ == "__main__":
    main()

"""Agreement, STAPLE and cuboid IoU, side by side with Potato and SimpleITK.

Potato is GPL, so it is installed in an environment of its own and only ever run as another process.
"""

import json
import os
import subprocess
import sys
import time
import venv
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK
from scipy.ndimage import gaussian_filter

from kenpin import formats
from kenpin.shapes.cuboids import cuboid_iou
from kenpin.stats.agreement import measure_agreement
from kenpin.stats.agreement.staple import staple
from tests.support.annotators import Habits, records, simulate
from tests.support.command import kenpin

POTATO = "2.12.1"
ANNOTATORS = [Habits(miss=0.03, mislabel=0.05)] * 3


def potato_python() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "kenpin", "benchmarks", f"potato-{POTATO}")
    python = home / "bin" / "python"
    if not (home / "installed").exists():
        print(f"Installing potato-annotation {POTATO} in {home}", file=sys.stderr)
        venv.create(home, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", f"potato-annotation=={POTATO}"], check=True)
        (home / "installed").touch()
    return python


def potato(python: Path, task: str, file: Path) -> tuple[dict, float]:
    """What the peer reports, and the seconds that its whole process took."""
    command = [python, "-I", Path(__file__).with_name("agreement_peer.py"), task, file]
    output, seconds = timed(lambda: subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout, repeats=1)
    return json.loads(output), seconds


def timed(function, repeats=3):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def show(what: str, ours: float, theirs: float, peer: str, target: float, unit: str = "s") -> None:
    verdict = "met" if theirs / ours >= target else "MISSED"
    print(f"{what}: {ours:.3g} {unit}, {peer} {theirs:.3g} {unit}: {theirs / ours:.1f}x (target {target}x, {verdict})")


def boxes(python: Path, folder: Path) -> None:
    file = folder / "answers.json"
    file.write_text(json.dumps(records(simulate(ANNOTATORS, 10_000))))
    answers = formats.read(file)
    result, ours = timed(lambda: measure_agreement(answers))
    run, command = timed(lambda: kenpin("agreement", file, "--format", "json", check=True))
    assert result.coverage.measured == json.loads(run.stdout)["coverage"]["measured"] == 10_000
    peer, process = potato(python, "boxes", file)
    show("10,000 images x 3 x 7, with intervals", ours, peer["seconds"], "Potato (no intervals)", 10)
    show("The same as a command, from the file", command, process, "Potato", 10)


def scale() -> None:
    usual, large = simulate(ANNOTATORS, 10_000), simulate(ANNOTATORS, 100_000)
    _, ours = timed(lambda: measure_agreement(usual))
    result, seconds = timed(lambda: measure_agreement(large))
    assert result.coverage.measured == 100_000
    print(f"100,000 images: {seconds:.3g} s, {seconds / ours:.1f} times as long (target about 10)")
    for what, other in {
        "100 images x 3 x 500": simulate(ANNOTATORS, 100, 500, "tiny"),
        "200 images x 50 x 7": simulate(ANNOTATORS[:1] * 50, 200),
    }.items():
        print(f"{what}: {timed(partial(measure_agreement, other), repeats=1)[1]:.3g} s")


def masks() -> None:
    rng = np.random.default_rng(0)
    radius = np.hypot(*np.mgrid[-512:512, -512:512])
    drawn = [radius + 400 * gaussian_filter(rng.normal(size=radius.shape), 12) < 300 + 4 * i for i in range(5)]
    images = [SimpleITK.GetImageFromArray(mask.astype(np.uint8)) for mask in drawn]
    peer = SimpleITK.STAPLEImageFilter()
    _, theirs = timed(lambda: peer.Execute(images))
    _, ours = timed(lambda: staple(drawn).consensus())
    assert np.allclose(staple(drawn).sensitivity, peer.GetSensitivity(), atol=1e-5)
    show("STAPLE, 5 x 1024x1024", ours * 1e3, theirs * 1e3, "SimpleITK", 10, "ms")


def cuboids(python: Path, folder: Path, count: int = 5000) -> None:
    rng = np.random.default_rng(0)
    a = np.hstack([rng.uniform(-20, 20, (count, 3)), rng.uniform(1, 4, (count, 3)), rng.normal(size=(count, 4))])
    b = a + rng.normal(0, 0.2, a.shape)
    for rows in (a, b):
        rows[:, 6:] /= np.linalg.norm(rows[:, 6:], axis=1, keepdims=True)
    file = folder / "cuboids.json"
    file.write_text(json.dumps([a.tolist(), b.tolist()]))
    iou, ours = timed(lambda: cuboid_iou(a, b))
    peer, _ = potato(python, "cuboids", file)
    assert np.median(np.abs(iou - peer["iou"])) < 1e-8
    show("Tilted cuboid IoU, a pair", ours / count * 1e6, peer["seconds"] / count * 1e6, "Potato", 2, "µs")


def main() -> None:
    """Runs the parts named on the command line, or all."""
    python = potato_python()
    with TemporaryDirectory() as name:
        folder = Path(name)
        parts = {
            "boxes": partial(boxes, python, folder),
            "scale": scale,
            "masks": masks,
            "cuboids": partial(cuboids, python, folder),
        }
        for part in sys.argv[1:] or parts:
            parts[part]()


if __name__ == "__main__":
    main()

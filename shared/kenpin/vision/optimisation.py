"""An INT8 build from a user's photos, and whether it is good enough to keep."""

import hashlib
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kenpin.errors import KenpinError
from kenpin.vision.comparison import Difference, Trial
from kenpin.vision.families import recognise
from kenpin.vision.graphs.quantise import quantise
from kenpin.vision.graphs.quantisers import is_quantised
from kenpin.vision.images import decode
from kenpin.vision.signature import ModelError, Signature, read_model

FEWEST_PHOTOS = 16
MOST_FOR_CALIBRATION = 128
MOST_FOR_JUDGING = 500
FEWEST_DETECTIONS = 20
# A smaller gain is within the noise of timing.
LEAST_SPEED_UP = 1.05


@dataclass(frozen=True, slots=True)
class Split:
    calibration: list[Path]
    judging: list[Path]


def split_photos(photos: Iterable[Path], labelled: Iterable[Path] | None, usable: Callable[[Path], bool]) -> Split:
    """Two random sets with no photo in common, even under another name. With labels, only labelled photos judge."""
    known = set(labelled or ())
    shuffled = sorted(photos)
    random.Random(0).shuffle(shuffled)
    seen: set[bytes] = set()

    def fresh(photo: Path) -> bool:
        count = len(seen)
        if usable(photo):
            seen.add(hashlib.sha256(photo.read_bytes()).digest())
        return len(seen) > count

    most = MOST_FOR_CALIBRATION + MOST_FOR_JUDGING
    judges = list(islice(filter(fresh, (photo for photo in shuffled if labelled is None or photo in known)), most))
    spare = (photo for photo in shuffled if labelled is not None and photo not in known)
    chosen = [*islice(filter(fresh, spare), MOST_FOR_CALIBRATION), *judges]
    if len(chosen) < FEWEST_PHOTOS or not judges:
        raise KenpinError(
            f"Optimising needs at least {FEWEST_PHOTOS} different photos, and there are {len(chosen)}. "
            "A hundred or more of the kind that the model will see are best."
        )
    count = max(min(len(chosen) // 2, MOST_FOR_CALIBRATION), len(chosen) - len(judges))
    return Split(chosen[:count], chosen[count:][:MOST_FOR_JUDGING])


def int8_build(path: Path, photos: Iterable[Path], labels: Sequence[str] | None = None) -> bytes:
    model, _ = read_model(path)
    family = recognise(Signature.of(model), labels)
    if is_quantised(model):
        raise ModelError(f"{path} is quantised already. Give the float model.")
    pixels = (decode(photo.read_bytes(), family.longest_side).pixels for photo in photos)
    content: bytes = quantise(model, family, pixels).SerializeToString()
    return content


def objections(
    before: Trial, after: Trial, change: Difference, map_loss: float | None, *, max_change: float, max_loss: float
) -> list[str]:
    """Why the new build should not be used. `map_loss` and `max_loss` are in points, `max_change` is a share."""
    found = []
    if before.seconds < after.seconds * LEAST_SPEED_UP:
        found.append(
            f"It is no faster on this CPU: {after.seconds * 1000:.1f} ms a photo against {before.seconds * 1000:.1f}."
        )
    if change.shared.value is None or change.detections < FEWEST_DETECTIONS:
        found.append(
            f"The builds have {change.detections} detections between them, and judging needs {FEWEST_DETECTIONS}. "
            "Give photos that show what the model detects."
        )
    elif (changed := 1 - change.shared.value) > max_change:
        found.append(f"{changed:.1%} of the detections differ; the tolerance is {max_change:.1%} (--max-change).")
    if map_loss is not None and map_loss > max_loss:
        found.append(f"It loses {map_loss:.2f} points of mAP; the tolerance is {max_loss:g} (--max-loss).")
    return found

"""Watching one source's photos for a change against its own baseline.

A signal raises an alarm only if it has moved by more than the source's own ups and downs, by enough to matter, and
by more than chance allows. The first two keep daylight and changing lots quiet; the third is an exact test.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, cast

import numpy as np

from kenpin.shapes.arrays import Floats

STEP = 50  # photos between two checks
WINDOW = 100
BASELINE_PHOTOS = 400
DAY = 86_400
LEARNING_SECONDS = 7 * DAY
LEARNING_PHOTOS = 1000
# For each check, shared among its tests: 1,000 checks are 50,000 photos, so they raise at most 0.1 false alerts.
LEVEL = 1e-4
_LEVEL_OF_KIND = LEVEL / 6

Kind = Literal["brightness", "sharpness", "score", "count", "empty", "label"]

# The least change that matters. The first is a ratio, with what is added to both sides; otherwise a difference.
_RATIOS = {"brightness": (1.4, 0.01), "sharpness": (1.25, 0.0), "count": (1.5, 0.25)}
_DIFFERENCES = {"score": 0.08, "empty": 0.2, "label": 0.2}
_CUTS = (0.25, 0.5, 0.75)
_FEWEST = 20
# These can jump when something happens to a camera, which daylight cannot make them do.
_OPTICAL = ("brightness", "sharpness")
_JUMP_PHOTOS = 25
_SPLITS = range(_JUMP_PHOTOS, 2 * WINDOW - _JUMP_PHOTOS + 1, 5)
_FIRST_DAY_MARGIN = 1.8  # for brightness, until the baseline has seen a whole day's light
_CALM_CHECKS = 5


class Photo(NamedTuple):
    id: str
    time: float
    brightness: float
    sharpness: float
    labels: list[str]  # each once
    objects: int
    score: float | None  # their mean confidence


@dataclass(frozen=True, slots=True)
class Change:
    signal: Kind | Literal["silence"]
    label: str | None
    before: float
    after: float


@dataclass(frozen=True, slots=True)
class Alarm:
    changes: list[Change]
    before: list[Photo]
    after: list[Photo]


@dataclass
class Range:
    """What a signal did while the baseline was learnt, in units of the least change that matters."""

    low: float
    high: float
    jump: float = 0  # the most that it moved from some photos to the next


@dataclass
class Watch:
    """Signals are named by their kind, or as `label:NAME`."""

    recent: list[Photo] = field(default_factory=list)  # the window, and the two before it
    baseline: list[Photo] = field(default_factory=list)  # a random sample of the photos learnt
    ranges: dict[str, Range] = field(default_factory=dict)
    learnt: int = 0
    began: float = 0
    # A signal raises no second alarm until it has been back to normal for a while. The number counts those checks.
    raised: dict[str, int] = field(default_factory=dict)

    def check(self, photos: Sequence[Photo]) -> Alarm | None:
        """Take the next STEP photos."""
        self.recent = [*self.recent, *photos][-3 * WINDOW :]
        if len(self.recent) < 2 * WINDOW:
            return None
        if not self.raised:
            self._learn(self.recent[:-WINDOW])
        now = _signals(self.recent[-WINDOW:], self.ranges)
        calm = {
            name: checks + 1 if name in now and self._excess(name, now[name]) <= 0.5 else 0
            for name, checks in self.raised.items()
        }
        self.raised = {name: checks for name, checks in calm.items() if checks < _CALM_CHECKS}
        changes, shown = [], []
        for name in sorted(now.keys() - self.raised.keys()):
            for before, after, tests in self._suspicions(name, now):
                usual, new = _values(name, before), _values(name, after)
                if len(usual) >= _FEWEST and differs(usual, new) <= _LEVEL_OF_KIND / tests:
                    kind, _, label = name.partition(":")
                    changes.append(Change(cast(Kind, kind), label or None, float(usual.mean()), float(new.mean())))
                    shown.append((before, after))
                    self.raised[name] = 0
                    break
        return Alarm(changes, *shown[0]) if changes else None

    def _suspicions(self, name: str, now: dict[str, Floats]) -> Iterator[tuple[list[Photo], list[Photo], int]]:
        """Photos between which a signal moved more than it usually does, and how many tests share that search."""
        if name in _OPTICAL:
            photos = self.recent[-2 * WINDOW :]
            jump, split = _largest_jump(name, photos)
            if jump > max(1.25, 0.5 + self.ranges[name].jump):
                yield photos[:split], photos[split:], 2 * len(_SPLITS)
        is_known = name in self.ranges or ":" in name
        if is_known and self._excess(name, now[name]) > self._margin(name):
            yield self.baseline, self.recent[-WINDOW:], len(now) if ":" in name else 2

    def _margin(self, name: str) -> float:
        is_first_day = self.recent[-WINDOW].time < self.began + DAY
        return _FIRST_DAY_MARGIN if name == "brightness" and is_first_day else 1

    def _excess(self, name: str, values: Floats) -> float:
        usual, value = self.ranges.get(name, Range(0, 0)), _scaled(name, float(values.mean()))
        return max(value - usual.high, usual.low - value)

    def _learn(self, photos: list[Photo]) -> None:
        """Add photos that raised no alarm to the baseline. After a week the baseline is fixed, so that creep shows."""
        passed = photos[-WINDOW:]
        if not self.learnt:
            self.began = passed[0].time
        elif self.learnt >= LEARNING_PHOTOS and passed[0].time > self.began + LEARNING_SECONDS:
            return
        for name, values in _signals(passed, self.ranges).items():
            value = _scaled(name, float(values.mean()))
            usual = self.ranges.setdefault(name, Range(0 if self.learnt and ":" in name else value, value))
            usual.low, usual.high = min(usual.low, value), max(usual.high, value)
            if name in _OPTICAL and len(photos) == 2 * WINDOW:
                usual.jump = max(usual.jump, _largest_jump(name, photos)[0])
        new = passed[-STEP:] if self.learnt else passed
        self.learnt += len(new)
        # An id ends in random digits, so keeping the lowest keeps a random sample.
        self.baseline = sorted([*self.baseline, *new], key=lambda photo: photo.id[-12:])[:BASELINE_PHOTOS]


def differs(before: Floats, after: Floats) -> float:
    """A two-sided p-value for any distribution: Fisher's exact test at each quartile of both samples together."""
    both = np.concatenate([before, after])
    tails = []
    for cut in np.quantile(both, _CUTS, method="lower"):
        above = both > cut if cut < both.max() else both == cut
        marked, seen, size = int(above.sum()), int(above[len(before) :].sum()), len(after)
        ways = [math.comb(marked, k) * math.comb(len(both) - marked, size - k) for k in range(size + 1)]
        tails.append(min(sum(ways[: seen + 1]), sum(ways[seen:])) / sum(ways))
    return min(2 * len(_CUTS) * min(tails), 1)


def _largest_jump(name: str, photos: Sequence[Photo]) -> tuple[float, int]:
    means = np.convolve(_values(name, photos), np.full(_JUMP_PHOTOS, 1 / _JUMP_PHOTOS), "valid").tolist()
    return max((abs(_scaled(name, means[at]) - _scaled(name, means[at - _JUMP_PHOTOS])), at) for at in _SPLITS)


def _signals(photos: Sequence[Photo], known: dict[str, Range]) -> dict[str, Floats]:
    """Each signal's values. Labels that are rare both here and in the baseline cannot matter, and are left out."""
    having = Counter(label for photo in photos for label in photo.labels)
    common = 0.05 * sum(photo.score is not None for photo in photos)
    labels = {f"label:{label}" for label, count in having.items() if count > common}
    names = {"brightness", "sharpness", "score", "count", "empty", *labels, *known}
    return {name: values for name in names if len(values := _values(name, photos)) >= _FEWEST}


def _values(name: str, photos: Sequence[Photo]) -> Floats:
    match name.partition(":"):
        case "label", _, label:
            return np.array([label in photo.labels for photo in photos if photo.labels], np.float64)
        case "count", _, _:
            return np.array([photo.objects for photo in photos], np.float64)
        case "empty", _, _:
            return np.array([not photo.labels for photo in photos], np.float64)
    return np.array([value for photo in photos if (value := getattr(photo, name)) is not None], np.float64)


def _scaled(name: str, mean: float) -> float:
    if name in _RATIOS:
        ratio, offset = _RATIOS[name]
        return math.log(mean + offset, ratio)
    return mean / _DIFFERENCES[name.partition(":")[0]]

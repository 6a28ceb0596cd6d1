"""The findings in plain words. A miss, a loose outline and a wrong label each have their own cure."""

from dataclasses import replace
from statistics import geometric_mean, median, median_high, median_low

from kenpin.stats.agreement.results import AnnotatorRow, Confusion, Differences, Finding, Habit, Verdict
from kenpin.stats.estimate import Estimate

NOTABLE = 0.05  # a share of the objects
LOW_IOU = 0.75  # the mean IoU under which even the objects that match are loosely drawn
NEAR_CHANCE = 0.1
OTHER_SIZE = 1.1  # a ratio of areas
_PADDED = 1.5  # a ratio of areas that can by itself bring agreement down to chance
_VAGUE = 0.3  # the width of an interval
_CHANCE = (
    "People agree hardly better than answers to different images do. "
    "Check that they saw the same images, and looked at them."
)


def verdict(
    detection: Estimate,
    overall: Estimate,
    differences: Differences,
    mean_iou: Estimate,
    confusions: list[Confusion],
    annotators: list[AnnotatorRow],
) -> Verdict:
    if detection.value is None or detection.interval is None:
        return Verdict("undefined", ["undefined"], [f"Agreement cannot be judged: {detection.reason}."])
    missed, loose, mislabelled = (
        e.value or 0 for e in (differences.missed, differences.loose, differences.mislabelled)
    )
    apart = [f"{loose:.0%} of objects were found by both but drawn too differently to match"] * (loose >= 0.01)
    slack = [f"the objects that match overlap by {mean_iou.value or 0:.2f} (IoU) on average"] * bool(mean_iou.value)
    confused = " Most often confused: “{}” and “{}”.".format(*confusions[0].labels) if confusions else ""
    causes: dict[Finding, tuple[float, str]] = {
        "missed": (
            missed,
            f"People miss objects: {missed:.0%} of objects have no counterpart in the other answer. "
            "Agree on what counts as an object, and on how small or hidden it may be.",
        ),
        "loose": (
            max(loose, NOTABLE * ((mean_iou.value or 1) < LOW_IOU)),
            f"People draw loosely: {', and '.join(apart + slack)}. Agree on where an object's edge lies.",
        ),
        "mislabelled": (
            mislabelled,
            f"People confuse labels: {mislabelled:.0%} of objects match one with another label.{confused} "
            "Sharpen the definitions, or merge the labels.",
        ),
    }
    findings = sorted((kind for kind in causes if causes[kind][0] >= NOTABLE), key=lambda kind: -causes[kind][0])
    sentences = [causes[kind][1] for kind in findings]
    low, high = detection.interval
    if max(low, overall.value or 0) < NEAR_CHANCE:
        padded = findings[:1] == ["loose"] and any((row.size_ratio or 1) > _PADDED for row in annotators)
        findings, sentences = (["loose", "chance"], [sentences[0], _CHANCE]) if padded else (["chance"], [_CHANCE])
    if not findings:
        small = f"{missed:.1%} of objects are missed, {loose:.1%} are loose and {mislabelled:.1%} have another label"
        findings, sentences = ["agree"], [f"People agree closely: {small}."]
    if high - low > _VAGUE:
        sentences.append(f"More images are needed to be sure: detection may be anywhere from {low:.2f} to {high:.2f}.")
    return Verdict(findings[0], findings, sentences)


def with_habits(rows: list[AnnotatorRow]) -> list[AnnotatorRow]:
    """Names what sets each annotator apart from the median one, since one person's habit shows in everyone's row."""
    sizes = [row.size_ratio for row in rows if row.size_ratio] or [1]
    size = geometric_mean([median_low(sizes), median_high(sizes)])
    misses, adds = _stand_out([row.missed for row in rows]), _stand_out([row.extra for row in rows])

    def habits(row: AnnotatorRow) -> list[Habit]:
        shown: dict[Habit, bool] = {
            "misses objects": row.missed in misses,
            "draws extra objects": row.extra in adds,
            "draws larger than the others": (row.size_ratio or size) > size * OTHER_SIZE,
            "draws smaller than the others": (row.size_ratio or size) < size / OTHER_SIZE,
        }
        return [habit for habit, holds in shown.items() if holds]

    return [replace(row, habits=habits(row)) for row in rows]


def _stand_out(shares: list[Estimate]) -> set[Estimate]:
    """Those above the median by a notable amount, and by more than chance: this names a person."""
    values = [each.value or 0 for each in shares] or [0]
    usual, notable = median_low(values), median(values) + NOTABLE
    return {each for each in shares if each.interval and each.interval[0] > usual and (each.value or 0) > notable}

"""The findings in plain words. A miss, a loose outline and a wrong label each have their own cure."""

from kenpin.stats.agreement.results import Confusion, Differences, Finding, Verdict
from kenpin.stats.estimate import Estimate

NOTABLE = 0.05  # a share of the objects
LOW_IOU = 0.75  # the mean IoU under which even the objects that match are loosely drawn
NEAR_CHANCE = 0.1
OTHER_SIZE = 1.1


def verdict(
    detection: Estimate, overall: Estimate, differences: Differences, mean_iou: Estimate, confusions: list[Confusion]
) -> Verdict:
    if detection.value is None:
        return Verdict("undefined", ["undefined"], [f"Agreement cannot be judged: {detection.reason}."])
    missed, loose, mislabelled = (
        e.value or 0 for e in (differences.missed, differences.loose, differences.mislabelled)
    )
    overlap = f" Those that do match overlap by {mean_iou.value:.2f} (IoU) on average." if mean_iou.value else ""
    confused = " Most often confused: “{}” and “{}”.".format(*confusions[0].labels) if confusions else ""
    slack = NOTABLE if (mean_iou.value or 1) < LOW_IOU else 0
    causes: dict[Finding, tuple[float, str]] = {
        "missed": (
            missed,
            f"People miss objects: {missed:.0%} of objects have no counterpart in the other answer. "
            "Agree on what counts as an object, and on how small or hidden it may be.",
        ),
        "loose": (
            max(loose, slack),
            f"People draw loosely: {loose:.0%} of objects were found by both but drawn too differently to match."
            f"{overlap} Agree on where an object's edge lies.",
        ),
        "mislabelled": (
            mislabelled,
            f"People confuse labels: {mislabelled:.0%} of objects match one with another label.{confused} "
            "Sharpen the definitions, or merge the labels.",
        ),
    }
    findings = sorted((kind for kind in causes if causes[kind][0] >= NOTABLE), key=lambda kind: -causes[kind][0])
    if max(detection.value, overall.value or 0) < NEAR_CHANCE:
        blind = (
            "People agree hardly better than answers to different images do. "
            "Check that they saw the same images, and looked at them."
        )
        return Verdict("chance", ["chance"], [blind])
    if findings:
        return Verdict(findings[0], findings, [causes[kind][1] for kind in findings])
    small = (
        f"{missed:.1%} of objects are missed, {loose:.1%} are drawn loosely and {mislabelled:.1%} have another label"
    )
    return Verdict("agree", ["agree"], [f"People agree closely: {small}."])


def habits(missed: Estimate, extra: Estimate, size_ratio: float | None) -> list[str]:
    """What sets one annotator apart from the others."""
    found = []
    for share, opposite, habit in (
        (missed, extra, "misses objects"),
        (extra, missed, "draws objects that others do not"),
    ):
        if share.interval and share.interval[0] > (opposite.value or 0) and (share.value or 0) >= NOTABLE:
            found.append(habit)
    if size_ratio and not 1 / OTHER_SIZE <= size_ratio <= OTHER_SIZE:
        found.append(f"draws {'larger' if size_ratio > 1 else 'smaller'} than the others")
    return found

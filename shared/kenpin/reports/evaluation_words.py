"""An evaluation's verdict in plain words, the same in the terminal, the JSON and the report."""

from dataclasses import dataclass

from kenpin.reports.text import counted, percent, points
from kenpin.stats.estimate import Estimate
from kenpin.stats.evaluation.acceptance import Criterion, Verdict
from kenpin.stats.evaluation.scores import ENOUGH_IMAGES
from kenpin.stats.evaluation.study import Evaluation
from kenpin.stats.evaluation.thresholds import Choice

MEASURE_NAMES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
CHOSEN_ON_THIS_DATA = (
    "These thresholds were chosen on this same data, so their figures flatter them. Confirm one on other photos."
)
FEW = f"fewer than {ENOUGH_IMAGES} photos"
_TONES = {Verdict.passed: "good", Verdict.failed: "bad", Verdict.inconclusive: "unsure"}


@dataclass(frozen=True)
class Summary:
    tone: str  # good, bad, unsure or plain
    headline: str
    sentences: list[str]


def summarise(evaluation: Evaluation) -> Summary:
    overall, acceptance = evaluation.result.scores.overall, evaluation.acceptance
    sentences = [
        f"Found {overall.tp:,} of {counted(overall.tp + overall.fn, 'object')} in "
        f"{counted(evaluation.result.matching.images, 'photo')}, with {counted(overall.fp, 'false detection')}."
    ]
    if acceptance:
        tone, headline = _TONES[acceptance.verdict], f"Acceptance test: {acceptance.verdict}"
        sentences += map(_criterion, acceptance.criteria)
    elif overall.too_few:
        tone, headline = "unsure", "Too few photos to conclude anything"
    else:
        tone, headline = (
            "plain",
            f"Precision {percent(overall.precision.value)}, recall {percent(overall.recall.value)}",
        )
    if overall.too_few:
        sentences.append(
            f"With objects or detections in only {counted(overall.images, 'photo')}, there are too few to state the "
            f"accuracy. Label at least {ENOUGH_IMAGES}, and some hundreds for a contract."
        )
    if evaluation.comparison:
        sentences += (_difference(*each) for each in evaluation.comparison.overall.items())
    return Summary(tone, headline, sentences)


def goal(choice: Choice) -> str:
    name = MEASURE_NAMES[choice.measure]
    return f"Best {name}" if choice.wanted is None else f"{name} at least {100 * choice.wanted:g}%"


def direction(difference: Estimate) -> str:
    """The word "higher" or "lower" if the interval excludes zero, otherwise nothing."""
    low, high = difference.interval or (0, 0)
    return "higher" if low > 0 else "lower" if high < 0 else ""


def _criterion(criterion: Criterion) -> str:
    estimate = criterion.estimate
    opening = f"{MEASURE_NAMES[criterion.measure]} must be at least {100 * criterion.minimum:g}%: {criterion.verdict}."
    if estimate.interval is None:
        return f"{opening} It is undefined, because {estimate.reason}."
    low, high = map(percent, estimate.interval)
    more = (
        f" About {counted(criterion.images_needed, 'photo')} like these would decide it."
        if criterion.images_needed
        else ""
    )
    return f"{opening} It is {percent(estimate.value)} (95% interval {low} to {high}).{more}"


def _difference(measure: str, difference: Estimate) -> str:
    name = MEASURE_NAMES[measure]
    if difference.interval is None:
        return f"{name} cannot be compared: {difference.reason}."
    low, high = map(points, difference.interval)
    finding = f"is {way} than" if (way := direction(difference)) else "cannot be told apart from"
    return f"{name} {finding} the baseline's: {points(difference.value)} points (95% interval {low} to {high})."

"""The policy under which a new model would be served, and whether its comparison lets it replace the live one."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from kenpin.errors import ConflictError
from kenpin.stats.estimate import Estimate
from kenpin.stats.names import label_key, some
from kenpin.stats.routing import Policy

if TYPE_CHECKING:
    from kenpin.stats.evaluation.study import Evaluation

# The rules that speak of one model's labels and scores. They change with the model, and come back with it.
MODEL_RULES = ("confidence", "review_below", "per_label", "labels", "extra_labels")
# A test set that cannot prove a loss of F1 this large is too small to show that the candidate is no worse.
TOLERATED_LOSS = 0.02


class Regression(BaseModel):
    label: str | None = Field(description="Null: overall.")
    measure: str = Field(examples=["recall"])
    difference: Estimate = Field(description="Candidate minus live. A label's interval is corrected for their number.")


class Verdict(BaseModel):
    kind: Literal["better", "no_difference", "regression", "undecided"]
    regressions: list[Regression]
    lost: list[str] = Field(description="Labels that the live model finds in the test set and the candidate lacks.")

    @property
    def refuses(self) -> bool:
        return self.kind in ("regression", "undecided")


def fit_policy(written: Policy, old: Sequence[str], new: Sequence[str], *, same_family: bool) -> Policy:
    """The rules for a model with the labels `new`, in place of one with `old`.

    A label that was hidden stays hidden, one that is new is reported, and one that was chosen and is gone stays with
    the reviewers. Thresholds are kept within a family, since its models score on one scale.
    """
    spelling = {label_key(label): label for label in new}
    chosen = written.labels
    hidden = set() if chosen is None else set(map(label_key, old)) - set(map(label_key, chosen))
    shown = [label for label in new if label_key(label) not in hidden]
    if not shown:
        raise ConflictError(f"The policy's labels leave out all that this model knows: {some(new, 12)}.")
    for_reviewers = [label for label in [*written.extra_labels, *(chosen or ())] if label_key(label) not in spelling]
    own = {spelling[key]: rule for label, rule in written.per_label.items() if (key := label_key(label)) in spelling}
    rules: dict[str, object] = {
        "labels": None if chosen is None else shown,
        "extra_labels": list(dict.fromkeys(for_reviewers)),
        "per_label": own if same_family else {},
    }
    return written.model_copy(update=rules if same_family else rules | {"confidence": None, "review_below": None})


def judge(evaluation: "Evaluation", candidate_labels: Collection[str]) -> Verdict:
    """A regression is an interval wholly below zero. A loss that the photos are too few to prove is `undecided`."""
    comparison, live = evaluation.comparison, evaluation.baseline
    assert comparison
    assert live
    regressions = [
        Regression(label=label, measure=measure, difference=difference)
        for label, row in [(None, comparison.overall), *comparison.corrected.items()]
        for measure, difference in row.items()
        if difference.interval and difference.interval[1] < 0
    ]
    known = set(map(label_key, candidate_labels))
    lost = [label for label, row in live.scores.classes.items() if row.tp and label_key(label) not in known]
    f1 = comparison.overall["f1"]
    if regressions or lost:
        return Verdict(kind="regression", regressions=regressions, lost=lost)
    if f1.interval and f1.interval[0] > 0:
        return Verdict(kind="better", regressions=[], lost=[])
    too_few = live.scores.overall.too_few or evaluation.result.scores.overall.too_few
    unproven = too_few if f1.value is None else f1.value < (0 if too_few else -TOLERATED_LOSS)
    return Verdict(kind="undecided" if unproven else "no_difference", regressions=[], lost=[])

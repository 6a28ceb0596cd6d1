"""What an agreement study reports. The field names are those of its JSON."""

from dataclasses import dataclass, field
from typing import Literal

from kenpin.stats.estimate import Estimate

Finding = Literal["undefined", "chance", "missed", "loose", "mislabelled", "agree"]
Habit = Literal[
    "misses objects", "draws extra objects", "draws larger than the others", "draws smaller than the others"
]


@dataclass(frozen=True, slots=True)
class Divergence:
    """σ and KS tell different stories, and these images do most to part them."""

    images: list[str]
    sigma_without: float | None


@dataclass(frozen=True, slots=True)
class Closeness:
    """How much closer answers are within an image than between images."""

    sigma: Estimate
    ks: Estimate
    distance: float | None
    chance_distance: float | None
    divergence: Divergence | None = None


@dataclass(frozen=True, slots=True)
class Counts:
    """Sums over every unordered pair of answers to an image."""

    objects: int
    matches: int
    loose: int
    unmatched: int
    mislabelled: int  # matches whose labels differ


@dataclass(frozen=True, slots=True)
class Differences:
    """Raw shares of the objects: those with no counterpart, a loose one, or one of another label."""

    missed: Estimate
    loose: Estimate
    mislabelled: Estimate


@dataclass(frozen=True, slots=True)
class Verdict:
    kind: Finding  # the largest of `findings`
    findings: list[Finding]
    sentences: list[str]


@dataclass(frozen=True, slots=True)
class Chance:
    """A sample is the number of other answers drawn for each comparison, or None where all were used."""

    f_observed: float | None
    f_chance: float | None
    matches: int
    comparisons: int
    sample: int | None
    overall_comparisons: int
    overall_sample: int | None


@dataclass(frozen=True, slots=True)
class Coverage:
    images: int
    measured: int
    single_answer: int  # images that only one annotator answered: they serve in the chance baseline alone
    left_out: int  # images left out at random because a limit was reached
    annotators: int
    answers: int
    empty_answers: int
    objects: int
    objects_set_aside: int  # of another kind of shape than the one compared


@dataclass(frozen=True, slots=True)
class Settings:
    iou: float
    loose_iou: float
    shapes: Literal["boxes", "outlines", "cuboids"]
    scaled: bool  # whether images of different sizes were scaled to one
    max_images: int | None


@dataclass(frozen=True, slots=True)
class LabelRow:
    label: str
    objects: int
    detection: Estimate
    same_label: Estimate  # of the matches in which either side has this label, counted once for each that has
    mean_iou: Estimate


@dataclass(frozen=True, slots=True)
class Confusion:
    labels: tuple[str, str]
    count: int


@dataclass(frozen=True, slots=True)
class PairRow:
    annotators: tuple[str, str]
    images: int
    detection: Estimate
    classification: Estimate
    sigma: Estimate


@dataclass(frozen=True, slots=True)
class AnnotatorRow:
    """One annotator against each of the others."""

    annotator: str
    images: int
    detection: Estimate
    classification: Estimate
    sigma: Estimate
    missed: Estimate  # of the others' objects, those that this annotator did not draw
    extra: Estimate  # of this annotator's objects, those that the other did not draw
    loose: Estimate  # of the objects that both drew
    size_ratio: float | None  # of this annotator's shapes to the others', by geometric mean
    habits: list[Habit] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class ImageRow:
    image: str
    answers: int
    counts: Counts
    distance: float  # between whole answers, averaged over the pairs


@dataclass(frozen=True, slots=True)
class RaterRow:
    annotator: str
    images: int
    sensitivity: Estimate
    specificity: Estimate
    excess: float | None  # the area drawn outside the consensus, as a share of the consensus
    meaning: str


@dataclass(frozen=True, slots=True)
class StapleRates:
    region: str  # the pixels over which specificity is counted
    images: int
    annotators: list[RaterRow]
    caveat: str | None


@dataclass(frozen=True, slots=True)
class Agreement:
    verdict: Verdict
    detection: Estimate
    classification: Estimate
    localisation: Closeness
    overall: Closeness
    presence_alpha: Estimate
    mean_iou: Estimate
    differences: Differences
    counts: Counts
    chance: Chance
    coverage: Coverage
    settings: Settings
    labels: list[LabelRow]
    confusions: list[Confusion]  # the most frequent first
    annotators: list[AnnotatorRow]
    pairs: list[PairRow]
    images_in_dispute: int  # with a missed, loose or mislabelled object
    worst_images: list[ImageRow]
    staple: StapleRates | None  # for polygons and masks
    notices: list[str]

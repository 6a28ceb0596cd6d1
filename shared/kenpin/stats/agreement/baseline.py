"""What chance gives: the same comparisons, with answers to other images."""

from dataclasses import dataclass

import numpy as np

from kenpin.shapes.arrays import Floats, Ints
from kenpin.stats.agreement.comparison import Comparisons, compare
from kenpin.stats.agreement.panel import Panel
from kenpin.stats.agreement.ragged import offsets, spread

SEED = 0
# Work is counted in pairs of boxes. All other images are used if that takes no more than _AFFORDABLE;
# otherwise the sample takes about _SAMPLE, and has at least _FEWEST other images for each comparison.
_AFFORDABLE = 80_000_000
_SAMPLE = 4_000_000
_FEWEST = 2
_OVERHEAD = 10  # the work of a comparison, whatever it holds
# The work of a pair of true shapes, few of which overlap enough to be measured: when matched, and as whole answers.
_SHAPE_WORK = {"boxes": (1, 1), "outlines": (30, 400), "cuboids": (10, 20)}
_ENOUGH_MATCHES = 1000  # a sample with fewer chance matches is enlarged


@dataclass(frozen=True)
class Baseline:
    """Comparisons between images. Several stand for one question, and their weights make up for sampling."""

    comparisons: Comparisons
    weight: Floats
    question: Ints
    sample: int | None  # other answers drawn for each question, or None if all were used


@dataclass(frozen=True)
class _Questions:
    """For each answer `asked`, the answers to compare it with: a run of `pool`, less a gap for its own image."""

    asked: Ints
    pool: Ints
    start: Ints
    gap_start: Ints
    gap: Ints
    available: Ints

    def sample_size(self, panel: Panel, shape_work: int, budget: int, *, share: float = 1) -> int | None:
        """None if all can be afforded. Only a `share` of them need then be compared."""
        before = offsets(panel.size[self.pool])
        objects = before[self.start + self.available + self.gap] - before[self.start]
        objects -= before[self.gap_start + self.gap] - before[self.gap_start]
        work = (shape_work * panel.size[self.asked] + 1.0) * objects + _OVERHEAD * self.available
        sample = max(_FEWEST, int(budget / max((work / self.available.clip(1)).sum(), 1)))
        return None if share * work.sum() <= _AFFORDABLE or sample >= self.available.max(initial=0) else sample

    def draw(self, sample: int | None) -> tuple[Ints, Ints, Ints]:
        """Questions, an answer to compare each with, and how many were drawn for that question."""
        counts = self.available if sample is None else np.minimum(self.available, sample)
        question, place = spread(counts)
        if sample is not None:  # images are in a random order already, so a run of them is a random sample
            first = np.random.default_rng(SEED).integers(self.available.clip(1))
            place = (place + first[question]) % self.available[question]
        place += self.start[question]
        place += np.where(place >= self.gap_start[question], self.gap[question], 0)
        return question, self.pool[place], counts[question]


def matched_by_chance(panel: Panel, observed: Comparisons, threshold: float) -> Baseline:
    """For each ordered pair (a, b) on an image, a's answer against b's answers to other images.

    Question i is observed pair i, and question i + len(observed) is the same pair the other way round.
    """
    asked, other = np.concatenate([observed.left, observed.right]), np.concatenate([observed.right, observed.left])
    answers, image = len(panel.image), panel.image[asked]
    by_annotator = np.argsort(panel.annotator, kind="stable")
    answered = np.bincount(panel.annotator)
    alone = answered[panel.annotator[other]] == 1  # everyone's answers stand in for one who answered no other image
    questions = _Questions(
        asked,
        pool=np.concatenate([np.arange(answers), by_annotator]),
        start=np.where(alone, 0, answers + offsets(answered)[panel.annotator[other]]),
        gap_start=np.where(alone, panel.first[image], answers + np.argsort(by_annotator)[other]),
        gap=np.where(alone, panel.opinions[image], 1),
        available=np.where(alone, answers - panel.opinions[image], answered[panel.annotator[other]] - 1),
    )

    def measure(sample: int | None) -> Baseline:
        question, right, drawn = questions.draw(sample)
        return Baseline(compare(panel, asked[question], right, threshold=threshold), 1 / drawn, question, sample)

    shape_work = _SHAPE_WORK[panel.figures.kind][0]
    baseline = measure(questions.sample_size(panel, shape_work, _SAMPLE))
    if baseline.sample and len(baseline.comparisons.matches) < _ENOUGH_MATCHES:
        budget = min(_AFFORDABLE, 2 * _SAMPLE * _ENOUGH_MATCHES // max(len(baseline.comparisons.matches), 1))
        if (larger := questions.sample_size(panel, shape_work, budget)) != baseline.sample:
            return measure(larger)
    return baseline


def distances_between_images(panel: Panel) -> Baseline:
    """All pairs of answers to different images, with equal weight."""
    answers = np.arange(len(panel.image))
    own = panel.opinions[panel.image]
    questions = _Questions(answers, answers, np.zeros_like(answers), panel.first[panel.image], own, len(answers) - own)
    sample = questions.sample_size(panel, _SHAPE_WORK[panel.figures.kind][1], _SAMPLE, share=0.5)
    left, right, drawn = questions.draw(sample)
    if sample is None:  # the distance is the same both ways
        left, right, drawn = (column[left < right] for column in (left, right, drawn))
    comparisons = compare(panel, left, right, threshold=None, whole=True)
    return Baseline(comparisons, questions.available[left] / drawn, left, sample)

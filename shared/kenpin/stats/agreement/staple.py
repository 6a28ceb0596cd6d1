"""STAPLE (Warfield, Zou and Wells, 2004): a consensus mask, and each rater's sensitivity and specificity.

Pixels with the same votes have the same posterior, so EM runs over the counts of distinct vote patterns,
and over many images at once. It starts and stops as SimpleITK's does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kenpin.shapes.arrays import Bools, Floats, Ints
from kenpin.stats.agreement.ragged import divide, groups, offsets

_TOLERANCE = 1e-7
_MAX_ROUNDS = 100_000
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Ballot:
    """The votes on one region, counted by pattern."""

    patterns: Bools  # (patterns, raters)
    counts: Floats  # pixels with each pattern
    codes: NDArray[np.integer]  # a code for each pixel or run
    used: Ints  # each pattern's code

    @classmethod
    def count(cls, votes: Sequence[Bools], lengths: Ints | None = None) -> Self:
        """From each rater's votes on the same pixels, or on the same runs of these `lengths`."""
        patterns, rank = np.zeros((1, 0), bool), None
        for start in range(0, len(votes), 8):
            byte = np.zeros(votes[0].size, np.uint8)
            raters = votes[start : start + 8]
            for vote in reversed(raters):
                byte += byte
                byte += vote.ravel().view(np.uint8)
            codes = byte if rank is None else rank * 256 + byte
            counts = np.bincount(codes, lengths)
            used = np.flatnonzero(counts)
            patterns = np.hstack([patterns[used >> 8], (used[:, None] >> np.arange(len(raters))) & 1 == 1])
            if start + 8 < len(votes):
                rank = (np.cumsum(counts > 0) - 1)[codes]
        return cls(patterns, counts[used].astype(float), codes, used)


@dataclass(frozen=True)
class Staple:
    """A rate means nothing where there is nothing to count it over: see `foreground` and `background`."""

    ballot: Ballot
    probability: Floats  # that a pixel of each pattern is foreground
    sensitivity: Floats  # of each rater
    specificity: Floats

    @property
    def foreground(self) -> float:
        """The expected number of foreground pixels."""
        return float(self.ballot.counts @ self.probability)

    @property
    def background(self) -> float:
        return float(self.ballot.counts @ (1 - self.probability))

    def consensus(self) -> Bools:
        """For each pixel or run, whether it is at least as likely foreground as not."""
        verdict = np.zeros(self.ballot.used[-1] + 1, bool)
        verdict[self.ballot.used] = self.probability >= 0.5
        return verdict.take(self.ballot.codes)


def staple(masks: Sequence[Bools]) -> Staple:
    """Of masks of one shape, over all their pixels."""
    return staple_all([Ballot.count(masks)])[0]


def staple_all(ballots: Sequence[Ballot]) -> list[Staple]:
    solved: dict[int, Staple] = {}
    for alike in groups(np.array([ballot.patterns.shape[1] for ballot in ballots], np.int64)):
        solved |= zip(alike.tolist(), _maximise([ballots[index] for index in alike]), strict=True)
    return [solved[index] for index in range(len(ballots))]


def _maximise(ballots: list[Ballot]) -> list[Staple]:
    """EM for ballots with the same number of raters. Each leaves the arrays when it has converged."""
    solved: dict[int, Staple] = {}
    active, sizes = np.arange(len(ballots)), np.array([len(ballot.counts) for ballot in ballots])
    votes = np.concatenate([ballot.patterns for ballot in ballots])
    counts = np.concatenate([ballot.counts for ballot in ballots])
    starts = offsets(sizes)[:-1]
    probability = votes.mean(axis=1)
    prior = (np.add.reduceat(counts * probability, starts) / np.add.reduceat(counts, starts)).repeat(sizes)
    previous = np.full((2, len(ballots), votes.shape[1]), -1.0)
    for rounds in range(1, _MAX_ROUNDS + 1):
        # Axis 0 is foreground, then background.
        mass = (counts * np.stack([probability, 1 - probability]))[..., None]
        right = np.stack([votes, ~votes])
        rates = divide(np.add.reduceat(mass * right, starts, axis=1), np.add.reduceat(mass, starts, axis=1))
        each = rates.repeat(sizes, axis=1)
        evidence = np.log(np.maximum(np.where(right, each, 1 - each), _TINY)).sum(axis=2)
        evidence += np.log(np.maximum([prior, 1 - prior], _TINY))
        probability = np.exp(evidence[0] - np.logaddexp(*evidence))
        done = (np.abs(rates - previous).max(axis=(0, 2)) <= _TOLERANCE) | (rounds == _MAX_ROUNDS)
        previous = rates
        if done.any():
            for index in np.flatnonzero(done):
                own = probability[starts[index] : starts[index] + sizes[index]].copy()
                solved[active[index]] = Staple(ballots[active[index]], own, *rates[:, index].clip(0, 1))
            if done.all():
                break
            rows = (~done).repeat(sizes)
            votes, counts, probability, prior = votes[rows], counts[rows], probability[rows], prior[rows]
            active, sizes, previous = active[~done], sizes[~done], rates[:, ~done]
            starts = offsets(sizes)[:-1]
    return [solved[index] for index in range(len(ballots))]

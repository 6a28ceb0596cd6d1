"""Which photos are learnt from, and which are held back to choose the best epoch."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kenpin.errors import KenpinError
from kenpin.training.examples import Example
from kenpin.vision import near_duplicates

VALIDATION_SHARE = 0.2
MOST_FOR_VALIDATION = 500  # photos of each label


@dataclass(frozen=True)
class Split:
    training: list[Example]
    validation: list[Example]
    near_duplicates: int


def split(examples: Sequence[Example]) -> Split:
    """Near-duplicates stay together. The data set's own split is kept where it has a usable one."""
    firsts = near_duplicates.groups(near_duplicates.stack(each.thumbnail for each in examples))
    by_first = defaultdict(list)
    for first, example in zip(firsts.tolist(), examples, strict=True):
        by_first[first].append(example)
    groups = list(by_first.values())
    for held_back in ([all(each.split == "val" for each in group) for group in groups], _drawn(groups)):
        training, validation = (
            [each for group, held in zip(groups, held_back, strict=True) if held == side for each in group]
            for side in (False, True)
        )
        if _labels(validation) and _labels(validation) <= _labels(training):
            return Split(training, validation, len(examples) - len(groups))
    raise KenpinError(
        f"Training needs a label that appears in two or more different photos, to learn from one and check on another. "
        f"Of the {len(examples):,} photos, {len(examples) - len(groups):,} are near-duplicates of others."
    )


def _labels(examples: Sequence[Example]) -> set[str]:
    return {label for each in examples for label in each.labels}


def _drawn(groups: list[list[Example]]) -> list[bool]:
    """About a fifth of each label's photos, and of the empty ones. The groups come in the order of their hashes."""
    counts = [Counter(label for each in group for label in sorted(set(each.labels)) or [""]) for group in groups]
    total: Counter[str] = Counter()
    for count in counts:
        total.update(count)
    held: Counter[str] = Counter()
    chosen = []
    for count in counts:
        rarest = min(count, key=total.__getitem__)
        wanted = held[rarest] < min(VALIDATION_SHARE * total[rarest], MOST_FOR_VALIDATION)
        chosen.append(wanted and all(2 * (held[label] + photos) <= total[label] for label, photos in count.items()))
        if chosen[-1]:
            held.update(count)
    return chosen

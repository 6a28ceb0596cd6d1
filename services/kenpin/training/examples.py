"""From labelled data of any kind to the photos that can be learnt from."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from kenpin.errors import KenpinError
from kenpin.formats.notices import Notices
from kenpin.formats.writing import own_split
from kenpin.reports.training import Options
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.arrays import Floats, Ints
from kenpin.stats.evaluation.align import Selection, align
from kenpin.stats.names import describe_spellings, label_key, some, unify_labels
from kenpin.vision.cores import usable_cores
from kenpin.vision.images import probe
from kenpin.vision.near_duplicates import Thumbnail, thumbnail

Item = TypeVar("Item")
Result = TypeVar("Result")


class Progress(Protocol):
    def __call__(self, stage: str, done: int | None = None, total: int | None = None) -> None: ...


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    annotations: Annotations
    photo: Callable[[Answer], Path | None]


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    path: Path
    sha256: str
    thumbnail: Thumbnail
    size: tuple[int, int]  # width and height
    labels: list[str]
    boxes: Floats  # as shares of the width and height
    split: str  # that its data set gives it

    @property
    def object_sides(self) -> Floats:
        extents = (self.boxes[:, 2:] - self.boxes[:, :2]) * self.size / max(self.size)
        return np.asarray(np.sqrt(extents.prod(axis=1)))


def each_of(stage: str, items: Sequence[Item], work: Callable[[Item], Result], progress: Progress) -> Iterator[Result]:
    """`work` on every item, on all cores."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        for done, result in enumerate(pool.map(work, items)):
            progress(stage, done, len(items))
            yield result


def gather(
    sources: Sequence[Source], options: Options, known: Sequence[str], progress: Progress
) -> tuple[list[Example], list[str]]:
    """The examples, in an order that only their content decides, and notices. Labels are spelt as in `known`."""
    truths = [align(source.annotations, [], _selection(source, options)) for source in sources]
    spelling = unify_labels(known, *(each.truth.label_names for each in truths))
    used = {name: spelling[name] for each in truths for name in each.truth.label_names}
    names, faults = _wanted(used, options.labels), Notices()

    def read(item: tuple[Source, Annotations, Answer, Ints]) -> Example | tuple[str, str]:
        source, truth, answer, rows = item
        rows = rows[np.array([truth.label_names[label] in names for label in truth.label[rows]], bool)]
        if (path := source.photo(answer)) is None:
            return "These images have no photo, and were left out", answer.image
        try:
            content = path.read_bytes()
            info, small = probe(content), thumbnail(content)
        except (KenpinError, OSError) as error:
            return "These photos cannot be read, and were left out", f"{answer.image} ({error})"
        size = info.width, info.height
        if max(abs((answer.width or size[0]) - size[0]), abs((answer.height or size[1]) - size[1])) > 1:
            return "These photos, upright, are not the size that their labels state, and were left out", answer.image
        boxes = (truth.boxes[rows] / (1 if answer.fractional else size * 2)).clip(0, 1)
        kept = ~truth.crowd[rows] & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        labels = [names[truth.label_names[label]] for label in truth.label[rows[kept]]]
        digest = hashlib.sha256(content).hexdigest()
        return Example(answer.image, path, digest, small, size, labels, boxes[kept], own_split(answer))

    items = [
        (source, each.truth, answer, rows)
        for source, each in zip(sources, truths, strict=True)
        for answer, rows in zip(each.truth.answers, each.truth.rows_by_answer(), strict=True)
    ]
    examples = []
    for outcome in each_of("Reading the photos", items, read, progress):
        if isinstance(outcome, Example):
            examples.append(outcome)
        else:
            faults.add(*outcome)
    if not examples:
        raise KenpinError(" ".join(["There is no photo to train on.", *faults.sentences()]))
    notices = [*(notice for each in truths for notice in each.notices), *describe_spellings(used), *faults.sentences()]
    if crowds := sum(int(each.truth.crowd.sum()) for each in truths):
        notices.append(f"Crowd regions cannot be learnt from, and count as background ({crowds:,}).")
    return sorted(examples, key=lambda each: (each.sha256, each.name)), list(dict.fromkeys(notices))


def _selection(source: Source, options: Options) -> Selection:
    """The annotator chooses only where there is a choice: reviewed photos name their reviewers too."""
    answers = source.annotations.answers
    one_each = len({(each.image, each.image_id) for each in answers}) == len(answers)
    return Selection(annotator=None if one_each else options.annotator)


def _wanted(spelling: dict[str, str], only: Sequence[str] | None) -> dict[str, str]:
    if not only:
        return spelling
    keys = set(map(label_key, only))
    if unknown := [label for label in only if label_key(label) not in set(map(label_key, spelling))]:
        raise KenpinError(f"No label is called {some(map(repr, unknown))}. The labels are: {some(spelling, 100)}.")
    return {name: label for name, label in spelling.items() if label_key(name) in keys}

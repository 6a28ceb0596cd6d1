"""Putting the truth and detections on the same images and labels, and saying what that took."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kenpin.errors import KenpinError
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.arrays import Ints
from kenpin.stats.evaluation.matcher import Boxes, fixed_order
from kenpin.stats.names import describe_spellings, match_images, natural_key, some, unify_labels


@dataclass(frozen=True)
class Selection:
    """What to score."""

    rename: Mapping[str, str] = field(default_factory=dict)  # in the truth and the detections alike
    only: Sequence[str] = ()  # labels, after renaming; none means all
    annotator: str | None = None  # whose answers are the truth


@dataclass(frozen=True, eq=False)
class Aligned:
    """Sets that have the truth's answers and the same label names, with their rows in a fixed order."""

    truth: Annotations
    detections: tuple[Annotations, ...]
    unanswered: tuple[int, ...]  # for each set of detections: images of the truth that it does not mention
    unlabelled: tuple[int, ...]  # for each set of detections: its images that the truth lacks
    notices: tuple[str, ...]


def align(truth: Annotations, detections: Sequence[Annotations], selection: Selection) -> Aligned:
    """Every image of the truth is scored, so that leaving a hard photo out of the detections gains nothing."""
    notices = [notice for each in (truth, *detections) for notice in each.notices]
    names = _image_names(truth, selection.annotator)
    images = sorted(names, key=natural_key)
    position = {image: index for index, image in enumerate(images)}
    answers = tuple(truth.answers[names[image]] for image in images)
    if len(answers) < (total := len({answer.image for answer in truth.answers})):
        notices.append(f"Only the {len(answers):,} of {total:,} images that {selection.annotator} labelled are scored.")
    labels = _label_names(truth, detections, selection, notices)

    sets = [_renumbered(truth, answers, {names[image]: position[image] for image in images}, labels, notices)]
    unanswered, unlabelled = [], []
    for number, found in enumerate(detections):
        source = "the baseline's detections" if number else "the detections"
        theirs = _image_names(found, None, source)
        same = match_images(theirs, images)
        missing = sorted(position.keys() - same.values(), key=position.__getitem__)
        extra = sorted(theirs.keys() - same.keys())
        if theirs and not same:
            raise KenpinError(
                f"The truth and {source} share no image. The truth has {some(images)}; {source} have {some(extra)}."
            )
        if missing:
            notices.append(f"Images absent from {source} count as having none ({len(missing):,}): {some(missing)}.")
        if extra:
            notices.append(f"Images in {source} but not in the truth are not scored ({len(extra):,}): {some(extra)}.")
        places = {theirs[name]: position[image] for name, image in same.items()}
        _check_sizes([(answers[place], found.answers[index]) for index, place in places.items()], source)
        if unscored := int(np.isnan(found.scores).sum()):
            notices.append(f"In {source}, objects without a confidence count at every threshold ({unscored:,}).")
        sets.append(_renumbered(found, answers, places, labels, notices))
        unanswered.append(len(missing))
        unlabelled.append(len(extra))
    return Aligned(sets[0], tuple(sets[1:]), tuple(unanswered), tuple(unlabelled), tuple(dict.fromkeys(notices)))


def boxes_of(objects: Annotations) -> Boxes:
    return Boxes(objects.answer, objects.label, objects.boxes)


def _image_names(objects: Annotations, annotator: str | None, source: str = "the truth") -> dict[str, int]:
    """The position of each image's one answer. A name that several images bear is told apart by their ids."""
    annotators = sorted({answer.annotator for answer in objects.answers if answer.annotator})
    if annotator is not None and annotator not in annotators:
        raise KenpinError(f"The truth has no answers by {annotator!r}. It names {some(annotators, 20) or 'nobody'}.")
    chosen = [(index, answer) for index, answer in enumerate(objects.answers) if annotator in (None, answer.annotator)]
    uses = Counter((answer.image, answer.annotator) for _, answer in chosen)
    names: dict[str, int] = {}
    for index, answer in chosen:
        name = answer.image if uses[answer.image, answer.annotator] == 1 else f"{answer.image} (id {answer.image_id})"
        if names.setdefault(name, index) != index:
            cure = "Choose whose labels count (--annotator)" if source == "the truth" else "Keep one"
            raise KenpinError(f"In {source}, {name} has several answers, among {some(annotators, 20)}. {cure}.")
    if not names and source == "the truth":
        raise KenpinError("The truth has no images.")
    return names


def _label_names(
    truth: Annotations, detections: Sequence[Annotations], selection: Selection, notices: list[str]
) -> dict[str, str]:
    """The name under which each label is scored. Labels that are left out have no entry."""
    vocabularies = [each.label_names for each in (truth, *detections)]
    spelling = unify_labels(*vocabularies)
    notices += describe_spellings(spelling)

    def respell(name: str, known: set[str], *, must_exist: bool = True) -> str:
        label = name if name in known else unify_labels(known, [name])[name]
        if must_exist and label not in known:
            raise KenpinError(f"No label is called {name!r}. The labels are: {some(sorted(known), 100)}.")
        return label

    known = set(spelling.values())
    rename = {respell(old, known): respell(new, known, must_exist=False) for old, new in selection.rename.items()}
    final = {name: rename.get(label, label) for name, label in spelling.items()}
    ours, *others = ({final[name] for name in vocabulary} for vocabulary in vocabularies)
    for theirs in others:
        if ours and theirs and not ours & theirs:
            raise KenpinError(
                f"The truth and the detections share no label.\nThe truth has: {some(sorted(ours), 100)}.\n"
                f"The detections have: {some(sorted(theirs), 100)}.\nSay which are the same with --map FROM=TO."
            )
    only = {respell(name, set(final.values())) for name in selection.only}
    return {name: label for name, label in final.items() if label in only or not only}


def _check_sizes(pairs: list[tuple[Answer, Answer]], source: str) -> None:
    unlike = sorted(
        f"{a.image} ({a.width} x {a.height} against {b.width} x {b.height})"
        for a, b in pairs
        if a.width and a.height and b.width and b.height and max(abs(a.width - b.width), abs(a.height - b.height)) > 1
    )
    if unlike:
        raise KenpinError(
            f"The truth and {source} give different sizes for {some(unlike, 3)}, so their boxes cannot be compared. "
            "Use the photos that were labelled, neither resized nor turned."
        )


def _renumbered(
    objects: Annotations,
    answers: tuple[Answer, ...],
    places: dict[int, int],
    labels: dict[str, str],
    notices: list[str],
) -> Annotations:
    names = tuple(sorted(set(labels.values())))
    number = {name: index for index, name in enumerate(names)}
    answer = _looked_up([places.get(index, -1) for index in range(len(objects.answers))], objects.answer)
    label = _looked_up([number[labels[name]] if name in labels else -1 for name in objects.label_names], objects.label)
    boxless = np.isnan(objects.boxes[:, 0])
    if boxless.any():
        notices.append(f"Cuboids without a box in the image are not scored ({boxless.sum():,}).")
    kept = np.flatnonzero((answer >= 0) & (label >= 0) & ~boxless)
    order = fixed_order(
        Boxes(answer[kept], label[kept], objects.boxes[kept]), np.nan_to_num(objects.scores[kept], nan=1)
    )
    return replace(objects, answers=answers, label_names=names, answer=answer, label=label).select(kept[order])


def _looked_up(table: list[int], index: Ints) -> Ints:
    return np.array(table, np.int64)[index]

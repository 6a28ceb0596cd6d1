"""Everyone's answers, arranged for comparison.

Images, annotators and objects are put in the order of a hash of what was drawn. That order is as good as random and
owes nothing to names or to the order of the input, so neither can change a sample, a tie or a rounding.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kenpin.errors import KenpinError
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.arrays import Floats, Ints
from kenpin.shapes.outlines import Cuboid, Polygon, Shape
from kenpin.shapes.overlap import Figures, figures_of
from kenpin.stats.agreement.ragged import compact, divide, groups, offsets, spread
from kenpin.stats.names import describe_spellings, unify_labels

Shapes = Literal["auto", "boxes", "cuboids"]
Hashes = NDArray[np.uint64]
UNNAMED = "unnamed"


@dataclass(frozen=True, eq=False)
class Panel:
    """An image's answers are consecutive, and so are an answer's objects."""

    objects: Annotations  # in this order, with labels spelled alike and coordinates as given
    figures: Figures  # the same objects, scaled to one image size
    images: list[str]
    annotators: list[str]
    image: Ints  # of each answer
    annotator: Ints  # of each answer
    size: Ints  # objects in each answer
    start: Ints  # each answer's first object
    scale: Floats  # each answer's x and y factors to the common size
    opinions: Ints  # answers to each image
    first: Ints  # each image's first answer
    frames: Ints  # the answer whose coordinates stand for each image: the one that states the largest size
    set_aside: int  # objects without the kind of shape that is compared

    def pairs(self, images: Ints) -> tuple[Ints, Ints]:
        """Every unordered pair of answers to each of these images."""
        which, place = spread(self.opinions[images])
        answers = self.first[images][which] + place
        earlier, step = spread(self.opinions[images][which] - 1 - place)
        return answers[earlier], answers[earlier] + step + 1

    def frame(self, image: int) -> Answer:
        return self.objects.answers[int(self.frames[image])]

    def work(self) -> Ints:
        """For each image, the objects and answers in all its pairs of answers."""
        return (self.opinions - 1) * np.add.reduceat(self.size + 1, self.first)

    def threshold(self, iou: float | None) -> float:
        if iou is not None and not 0 < iou <= 1:
            raise KenpinError(f"The IoU threshold must be above 0 and at most 1, not {iou:g}.")
        return iou or (0.25 if self.figures.kind == "cuboids" else 0.5)


def arrange(annotations: Annotations, shapes: Shapes = "auto") -> Panel:
    given = annotations
    annotations = _comparable(annotations, shapes)
    images, image = _number([answer.image for answer in annotations.answers])
    annotators, annotator = _number([answer.annotator or UNNAMED for answer in annotations.answers])
    _refuse_repeats(annotations, image * len(annotators) + annotator)

    shape_hash = _hash_shapes(annotations)
    label_hash = _mix(np.array([zlib.crc32(n.encode()) for n in annotations.label_names], np.uint64))[annotations.label]
    # Labels only break ties, so that relabelling leaves every measure of geometry exactly as it was.
    keys = [
        _hash_groups(_total(hashes, annotations.answer, len(image)), image, annotator)
        for hashes in (shape_hash ^ label_hash, shape_hash)
    ]
    image_order, annotator_order = (np.lexsort([key[side] for key in keys]) for side in (0, 1))
    image, annotator = _inverse(image_order)[image], _inverse(annotator_order)[annotator]
    order = np.argsort(image * len(annotators) + annotator)
    image, annotator, answer = image[order], annotator[order], _inverse(order)[annotations.answer]
    rows = np.argsort(answer.astype(np.uint64) << 38 | shape_hash >> 36 << 10 | label_hash >> 54)
    objects = replace(annotations, answers=tuple(annotations.answers[i] for i in order.tolist()), answer=answer)
    objects = _unify_labels(objects.select(rows), annotator)

    size, opinions = np.bincount(answer, minlength=len(order)), np.bincount(image)
    scale, frames = _scales(objects, image, offsets(opinions)[:-1])
    return Panel(
        objects=objects,
        figures=figures_of(objects.boxes, objects.shapes, scale.repeat(size, axis=0)),
        images=[images[i] for i in image_order.tolist()],
        annotators=[annotators[i] for i in annotator_order.tolist()],
        image=image,
        annotator=annotator,
        size=size,
        start=offsets(size)[:-1],
        scale=scale,
        opinions=opinions,
        first=offsets(opinions)[:-1],
        frames=frames,
        set_aside=len(given) - len(objects),
    )


def _comparable(annotations: Annotations, shapes: Shapes) -> Annotations:
    """The objects to compare: all solid or all flat."""
    solid = annotations.shapes.astype(bool)
    solid[solid] = [isinstance(shape, Cuboid) for shape in annotations.shapes[solid]]
    if shapes == "boxes":
        boxed = annotations.select(~np.isnan(annotations.boxes[:, 0]))
        return replace(boxed, shapes=np.full(len(boxed), None))
    # KITTI's DontCare regions are flat, and are not objects.
    if shapes == "auto" and solid.any() and not (solid | annotations.crowd | annotations.difficult).all():
        raise KenpinError(
            f"The answers mix {solid.sum():,} cuboids with {(~solid).sum():,} flat shapes, which cannot be compared. "
            "Choose which to measure: --shapes cuboids or --shapes boxes."
        )
    return annotations.select(solid) if shapes == "cuboids" or solid.any() else annotations


def _number(names: Sequence[str]) -> tuple[list[str], Ints]:
    distinct = sorted(set(names))
    index = {name: number for number, name in enumerate(distinct)}
    return distinct, np.fromiter(map(index.__getitem__, names), np.int64, len(names))


def _refuse_repeats(annotations: Annotations, keys: Ints) -> None:
    distinct, index = compact(keys)
    if len(distinct) < len(keys):
        answer = annotations.answers[np.argmax(np.bincount(index)[index])]
        if answer.annotator:
            raise KenpinError(f"{answer.annotator!r} answered the image {answer.image!r} twice. Keep one answer.")
        raise KenpinError(
            f"The image {answer.image!r} has several answers that name no annotator. "
            "Name the annotators in the file, or give one file for each."
        )


def _unify_labels(objects: Annotations, annotator: Ints) -> Annotations:
    names = objects.label_names
    user, used = np.divmod(compact(annotator[objects.answer] * len(names) + objects.label)[0], max(len(names), 1))
    spelling = unify_labels(*([names[label] for label in used[own].tolist()] for own in groups(user)))
    unified = sorted(set(spelling.values()))
    index = {name: number for number, name in enumerate(unified)}
    label = np.array([index[spelling[name]] if name in spelling else -1 for name in names], np.int64)[objects.label]
    notices = (*objects.notices, *describe_spellings(spelling))
    return replace(objects, label_names=tuple(unified), label=label, notices=notices)


def _scales(objects: Annotations, image: Ints, first: Ints) -> tuple[Floats, Ints]:
    """Factors to the median size, and each image's frame. An answer that states no size takes its frame's."""
    stated = np.array([[a.width or 0 for a in objects.answers], [a.height or 0 for a in objects.answers]], float).T
    stated[[answer.fractional for answer in objects.answers]] = 1
    known = stated.prod(axis=1) > 0
    if not known.any():
        return np.ones((len(image), 2)), first
    frames = np.lexsort((-stated.prod(axis=1), image))[first]
    common = np.median(stated[known], axis=0)
    stated = np.where(known[:, None], stated, stated[frames][image])
    return np.where(stated.all(axis=1, keepdims=True), divide(common, stated), 1), frames


def _hash_shapes(annotations: Annotations) -> Hashes:
    hashes = np.zeros(len(annotations), np.uint64)
    shaped = annotations.shapes.astype(bool)
    hashes[shaped] = [zlib.crc32(_shape_bytes(shape)) for shape in annotations.shapes[shaped]]
    for column in annotations.boxes.T:
        hashes = _mix(hashes ^ (column + 0.0).view(np.uint64))  # adding 0.0 turns -0.0 into 0.0
    return hashes


def _shape_bytes(shape: Shape) -> bytes:
    if isinstance(shape, Polygon):
        return b"".join(part.tobytes() for part in shape.parts)
    if isinstance(shape, Cuboid):
        return np.array([*shape.center, *shape.size, *shape.rotation], float).tobytes()
    return shape.counts.encode()


def _hash_groups(answers: Hashes, image: Ints, annotator: Ints) -> tuple[Hashes, Hashes]:
    """A hash of each image and of each annotator. Each round tells apart those whose company differs."""
    for _ in range(3):
        by_image, by_annotator = (_total(answers, group, group.max(initial=-1) + 1) for group in (image, annotator))
        answers = _mix(_mix(answers ^ by_image[image]) ^ by_annotator[annotator])
    return by_image, by_annotator


def _total(hashes: Hashes, group: Ints, size: int) -> Hashes:
    total = np.ones(size, np.uint64)
    np.add.at(total, group, hashes)
    return _mix(total)


def _mix(values: Hashes) -> Hashes:
    """SplitMix64's finaliser."""
    values = (values ^ values >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> 27) * np.uint64(0x94D049BB133111EB)
    values ^= values >> 31
    return values


def _inverse(order: Ints) -> Ints:
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return rank

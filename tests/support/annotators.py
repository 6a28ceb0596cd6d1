"""Synthetic annotators: each sees the same scenes, and errs in the ways that it is told to."""

from dataclasses import dataclass

import numpy as np

from kenpin.shapes.annotations import Annotations, Answer
from kenpin.shapes.outlines import Cuboid, Mask, Polygon

WIDTH, HEIGHT = 640, 480
LABELS = ("apple", "orange", "pear", "plum")


@dataclass(frozen=True)
class Habits:
    jitter: float = 0.03  # of each side, as a share of the object's size
    miss: float = 0
    mislabel: float = 0  # the share of objects that get a label at random
    pad: tuple[float, float] = (0, 0)
    blind: bool = False  # answers for a scene of its own


def scenes(rng, images, objects, layout):
    """The image, label and box of each object. `objects` is a count, or the range of one."""
    counts = rng.integers(*objects, images) if isinstance(objects, tuple) else np.full(images, objects)
    image = np.repeat(np.arange(images), counts)
    spread, sizes = {"scattered": (0.35, (0.08, 0.25)), "centred": (0.1, (0.4, 0.7)), "tiny": (0.47, (0.02, 0.04))}[
        layout
    ]
    centre, size = 0.5 + rng.uniform(-spread, spread, (len(image), 2)), rng.uniform(*sizes, (len(image), 2))
    boxes = np.hstack([centre - size / 2, centre + size / 2]) * (WIDTH, HEIGHT, WIDTH, HEIGHT)
    return image, rng.integers(len(LABELS), size=len(image)), boxes


def simulate(annotators, images=200, objects=7, layout="scattered", seed=0, uneven=False):
    """The answers of annotators with these habits, named a0, a1… With `uneven`, some images are far harder."""
    rng = np.random.default_rng(seed)
    truth = scenes(rng, images, objects, layout)
    hardness = rng.gamma(1, size=images) if uneven else np.ones(images)
    parts = []
    for number, habits in enumerate(annotators):
        image, label, boxes = scenes(rng, images, objects, layout) if habits.blind else truth
        size, hard = np.tile(boxes[:, 2:] - boxes[:, :2], 2), hardness[image]
        slip = (rng.normal(size=boxes.shape) * habits.jitter * np.sqrt(hard)[:, None]).clip(-0.45, 0.45)
        boxes = boxes + size * (slip + rng.uniform(*habits.pad, boxes.shape) * (-1, -1, 1, 1))
        guessed = rng.random(len(image)) < habits.mislabel * hard
        label = np.where(guessed, rng.integers(len(LABELS), size=len(image)), label)
        answers = [Answer(f"{index}.jpg", WIDTH, HEIGHT, f"a{number}") for index in range(images)]
        found = Annotations.from_columns(answers, image, [LABELS[index] for index in label], boxes)
        parts.append(found.select(rng.random(len(image)) >= habits.miss * hard))
    return Annotations.concatenate(parts)


def answered(*answers, size=(None, None)):
    """From (image, annotator, objects), where an object is a box or a shape, or a label and one of those."""
    rows = [
        (index, *(each if isinstance(each, tuple) else ("thing", each)))
        for index, (_, _, objects) in enumerate(answers)
        for each in objects
    ]
    shaped = [isinstance(shape, Polygon | Mask | Cuboid) for _, _, shape in rows]
    return Annotations.from_columns(
        [Answer(image, *size, annotator) for image, annotator, _ in answers],
        [index for index, _, _ in rows],
        [label for _, label, _ in rows],
        [[np.nan] * 4 if is_shape else shape for (_, _, shape), is_shape in zip(rows, shaped, strict=True)],
        shapes=[shape if is_shape else None for (_, _, shape), is_shape in zip(rows, shaped, strict=True)],
    )


def records(annotations):
    """Boxes as the records of Kenpin's own file."""
    labels, boxes = [annotations.label_names[i] for i in annotations.label], annotations.boxes.round(2).tolist()
    return [
        {
            **{field: getattr(answer, field) for field in ("image", "width", "height", "annotator")},
            "objects": [{"label": labels[row], "box": boxes[row]} for row in rows],
        }
        for answer, rows in zip(annotations.answers, annotations.rows_by_answer(), strict=True)
    ]

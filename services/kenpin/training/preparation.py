"""All that happens before the first epoch: the guards, the split, and the data as Ultralytics reads it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from kenpin import formats
from kenpin.errors import KenpinError
from kenpin.reports.model_run import photos_fingerprint
from kenpin.reports.training import Base, Examples, Findings, Leak, Options
from kenpin.shapes.annotations import Annotations, Answer
from kenpin.stats.names import label_key, some
from kenpin.training import recipe
from kenpin.training.examples import Example, Progress, Source, each_of, gather
from kenpin.training.split import Split, split
from kenpin.training.workspace import Workspace
from kenpin.vision import near_duplicates
from kenpin.vision.images import probe, to_jpeg
from kenpin.vision.near_duplicates import Thumbnail


@dataclass(frozen=True, eq=False)
class Material:
    """What one training is given."""

    sources: Sequence[Source]
    test_photos: Sequence[tuple[str, Path]]  # each with a name for messages
    live_labels: Sequence[str] = ()  # of the model that the new one is to replace


def survey(material: Material, options: Options, base: Base, device: str, progress: Progress) -> tuple[Findings, Split]:
    known = material.live_labels or base.labels
    examples, notices = gather(material.sources, options, known, progress)
    examples, leaks, test_photos = _without_test_photos(examples, material.test_photos, progress)
    if not any(each.labels for each in examples):
        because = f" {len(leaks):,} photos were left out, as they are in a test set." if leaks else ""
        raise KenpinError(f"There is no labelled object to learn from.{because}")
    progress("Looking for near-duplicates")
    parts = split(examples)
    labels = _examples_by_label(parts)
    sides = np.concatenate([each.object_sides for each in examples])
    size = recipe.image_size(options, sides)
    if (tiny := float(np.mean(sides * size < 8))) > 0.1:
        notices.append(
            f"At an image size of {size}, {tiny:.0%} of the objects are under 8 pixels. Choose a larger one."
        )
    if unchecked := [label for label, found in labels.items() if not found.validation_objects]:
        notices.append(f"No validation photo holds {some(unchecked, 20)}, so the scores say nothing of them.")
    learnt = set(map(label_key, labels))
    earlier = {label_key(label): label for label in [*material.live_labels, *base.labels]}
    findings = Findings(
        sources=[source.name for source in material.sources],
        photos_sha256=photos_fingerprint(each.sha256 for each in examples),
        base=base,
        recipe=recipe.recipe(options, size, len(parts.training), device),
        training_photos=len(parts.training),
        validation_photos=len(parts.validation),
        near_duplicates=parts.near_duplicates,
        test_photos=test_photos,
        leaks=leaks,
        labels=labels,
        too_few=[label for label, found in labels.items() if found.too_few],
        forgotten=[label for key, label in earlier.items() if key not in learnt],
        notices=notices,
    )
    return findings, parts


def write_data(place: Workspace, parts: Split, findings: Findings, progress: Progress) -> None:
    """Photos are reduced once, here, so that no epoch decodes a large one."""
    examples = [*parts.training, *parts.validation]
    with TemporaryDirectory(prefix="kenpin-") as scratch:

        def reduce(index: int) -> Answer:
            content = to_jpeg(examples[index].path.read_bytes(), findings.recipe.image_size)
            Path(scratch, name := f"{index}.jpg").write_bytes(content)
            info = probe(content)
            return Answer(name, info.width, info.height)

        answers = list(each_of("Preparing the photos", range(len(examples)), reduce, progress))
        held_back = set(answers[len(parts.training) :])
        formats.write(
            _annotations(answers, examples, list(findings.labels)),
            place.data,
            "yolo",
            lambda answer: Path(scratch, answer.image).read_bytes(),
            split=lambda answer: "val" if answer in held_back else "train",
        )
    truth = _annotations(answers[len(parts.training) :], parts.validation, list(findings.labels))
    formats.write(truth, place.validation, "kenpin")
    place.thumbnails.write_bytes(near_duplicates.to_bytes(near_duplicates.stack(each.thumbnail for each in examples)))


def _without_test_photos(
    examples: list[Example], given: Sequence[tuple[str, Path]], progress: Progress
) -> tuple[list[Example], list[Leak], int]:
    """A data set's own `test` folder is a test set too, unless it is all that there is."""
    own = [each for each in examples if each.split == "test"]
    if len(own) < len(examples):
        examples = [each for each in examples if each.split != "test"]
    else:
        own = []
    names = [*(each.name for each in own), *(name for name, _ in given)]
    known = [*(each.thumbnail for each in own), *each_of("Reading the test photos", given, _thumbnail, progress)]
    ours = near_duplicates.stack(each.thumbnail for each in examples)
    pairs = list(zip(examples, near_duplicates.originals(ours, near_duplicates.stack(known)).tolist(), strict=True))
    leaks = [Leak(image=each.name, test_image=names[index]) for each, index in pairs if index >= 0]
    return [each for each, index in pairs if index < 0], sorted(leaks, key=lambda leak: leak.image), len(names)


def _thumbnail(test_photo: tuple[str, Path]) -> Thumbnail:
    name, path = test_photo
    try:
        return near_duplicates.thumbnail(path.read_bytes())
    except (KenpinError, OSError) as error:
        raise KenpinError(f"The test photo {name} cannot be read, so its copies cannot be kept out: {error}") from error


def _examples_by_label(parts: Split) -> dict[str, Examples]:
    objects = Counter(label for each in parts.training for label in each.labels)
    photos = Counter(label for each in parts.training for label in set(each.labels))
    held_back = Counter(label for each in parts.validation for label in each.labels)
    return {
        label: Examples(objects=objects[label], photos=photos[label], validation_objects=held_back[label])
        for label in sorted(objects)
    }


def _annotations(answers: Sequence[Answer], examples: Sequence[Example], labels: list[str]) -> Annotations:
    sizes = np.array([(answer.width, answer.height) * 2 for answer in answers])
    answer = np.repeat(np.arange(len(answers)), [len(each.labels) for each in examples])
    boxes = np.concatenate([each.boxes for each in examples]) * sizes[answer]
    named = [label for each in examples for label in each.labels]
    return Annotations.from_columns(answers, answer, named, boxes, label_names=labels)

"""Joining the annotators' separate files into one set of answers."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from kenpin.shapes.annotations import Annotations
from kenpin.stats.names import label_key, match_images, some


def join_sources(sources: Mapping[str, Annotations]) -> Annotations:
    """One set in which an image has one name. A source that names no annotators is one, called by the source's name.

    Sets that may hold YOLO fractions go through `kenpin.formats.share_sizes` first.
    """
    if len(sources) == 1:
        return next(iter(sources.values()))
    known: set[str] = set()
    renamed, notices = {}, []
    for name in sorted(sources):
        images = {answer.image for answer in sources[name].answers}
        same = match_images(images, known) if known else {}
        renamed[name] = {image: same.get(image, image) for image in images}
        known |= set(renamed[name].values())

    # Separate installations of a tool each call their first user 1.
    answered = Counter((renamed[name][a.image], a.annotator) for name, each in sources.items() for a in each.answers)
    namesakes = {annotator for (_, annotator), count in answered.items() if count > 1}
    uses = Counter(image for own in renamed.values() for image in own.values())
    labels = {
        name: {label_key(each.label_names[i]) for i in set(each.label.tolist())} for name, each in sources.items()
    }
    label_uses = Counter(label for own in labels.values() for label in own)

    parts = []
    for name, each in sorted(sources.items()):
        called = {annotator: f"{name}: {annotator}" for annotator in namesakes} | {None: name}
        answers = tuple(
            replace(answer, image=renamed[name][answer.image], annotator=called.get(answer.annotator, answer.annotator))
            for answer in each.answers
        )
        parts.append(replace(each, answers=answers))
        if len({answer.annotator for answer in answers}) > 1:
            continue
        if all(uses[image] == 1 for image in renamed[name].values()):
            notices.append(f"{name} shares no image with the others. Its images: {some(sorted(renamed[name]))}.")
        elif 0 < len(labels[name]) < len(label_uses) and all(label_uses[label] == 1 for label in labels[name]):
            notices.append(f"{name} shares no label with the others. Its labels: {some(sorted(each.label_names))}.")
    joined = Annotations.concatenate(parts)
    return replace(joined, notices=(*joined.notices, *notices))

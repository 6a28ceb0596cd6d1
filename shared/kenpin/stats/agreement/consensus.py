"""What the annotators agree on, as a data set, and what they leave in dispute."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from msgspec import Struct

from kenpin.errors import KenpinError
from kenpin.shapes.annotations import Annotations
from kenpin.shapes.arrays import Bools, Floats, Ints, Objects
from kenpin.shapes.detections import Detections
from kenpin.stats.agreement.clusters import cluster
from kenpin.stats.agreement.comparison import Links, compare
from kenpin.stats.agreement.fusion import fuse
from kenpin.stats.agreement.panel import Panel, Shapes, arrange
from kenpin.stats.agreement.ragged import batches, compact, offsets, sums
from kenpin.stats.names import natural_key

Kind = Literal["presence", "outline", "label"]
Outcome = Literal["kept", "dropped", "unresolved"]
_BATCH = 5_000_000  # matches held in memory together


class Vote(Struct, frozen=True, gc=False):
    annotator: str
    label: str
    box: tuple[float, ...] | None  # a cuboid may have none


class Conflict(Struct, frozen=True, gc=False):
    """One thing in an image on which the annotators were not unanimous."""

    image: str
    # presence: not everyone drew it. outline: some drew it too differently to match. label: they named it differently.
    kinds: list[Kind]
    # kept: the vote put it in the consensus. dropped: most saw nothing there. unresolved: a person must decide.
    outcome: Outcome
    votes: list[Vote]
    absent: list[str]  # the annotators who drew nothing there


@dataclass(frozen=True)
class Consensus:
    annotations: Annotations  # one answer for each image that had enough of them
    conflicts: list[Conflict]
    left_out: list[str]  # images with one answer, or fewer than the quorum

    @property
    def agreed(self) -> bool:
        """Whether everyone found the same objects, with matching outlines and the same labels."""
        return not self.conflicts and not self.left_out

    @property
    def fused(self) -> Detections:
        """The objects, for the consensus of one image."""
        found = self.annotations
        return Detections(found.boxes, np.array(found.label_names, dtype=object)[found.label], found.scores)

    @property
    def unresolved(self) -> list[Conflict]:
        return [conflict for conflict in self.conflicts if conflict.outcome == "unresolved"]


def find_consensus(
    annotations: Annotations,
    *,
    iou: float | None = None,
    quorum: int | None = None,
    shapes: Shapes = "auto",
    mark_unresolved: bool = False,
) -> Consensus:
    """The objects that a quorum drew alike, by default more than half of an image's annotators.

    Each takes the commonest label and a fused shape. What is unresolved is left out, or with `mark_unresolved` is
    included as `difficult`, which an evaluation counts neither way. For one image's answers this takes milliseconds.
    """
    if quorum is not None and quorum < 1:
        raise KenpinError(f"The quorum must be at least 1, not {quorum}.")
    panel = arrange(annotations, shapes)
    objects = panel.objects
    usable = panel.opinions >= max(quorum or 2, 2)
    tight, thing = _things(panel, np.flatnonzero(usable), panel.threshold(iou))
    things = thing.max(initial=-1) + 1
    image = np.zeros(things, np.int64)
    image[thing] = panel.image[objects.answer]
    opinions, drawers = panel.opinions[image], np.bincount(thing)

    # The largest group of matching outlines gives the shape. Everyone who drew the thing votes on its label.
    core, support, _ = _plurality(thing, tight)
    label, label_votes, tied = _plurality(thing, objects.label)
    kept = (support >= (quorum or opinions // 2 + 1)) & ~tied & usable[image]
    dropped = ~kept & (2 * drawers < opinions) & (drawers < (quorum or opinions))
    unresolved = ~kept & ~dropped & usable[image]
    kinds: dict[Kind, Bools] = {
        "presence": drawers < opinions,
        "outline": support < drawers,
        "label": label_votes < drawers,
    }

    written = kept | unresolved if mark_unresolved else kept
    members = np.flatnonzero(written[thing] & (tight == core[thing]))
    fused = compact(thing[members])[1]
    boxes, fused_shapes = fuse(panel, members, fused)
    crowd, difficult = (
        2 * sums(thing, flag.astype(float), things) > drawers for flag in (objects.crowd, objects.difficult)
    )
    flags = crowd[written], (difficult | unresolved)[written]
    outcome = np.where(kept, "kept", np.where(dropped, "dropped", "unresolved"))
    return Consensus(
        _data_set(panel, usable, image[written], label[written], boxes, fused_shapes, flags),
        _conflicts(panel, thing, {kind: found & usable[image] for kind, found in kinds.items()}, outcome.tolist()),
        sorted((panel.images[index] for index in np.flatnonzero(~usable)), key=natural_key),
    )


def _things(panel: Panel, images: Ints, threshold: float) -> tuple[Ints, Ints]:
    """For each object, its cluster of matching outlines, and its cluster when loose matches join those."""
    answer = panel.objects.answer
    tight, loose = np.arange(len(answer)), []
    for batch in batches(panel.work()[images], _BATCH):
        compared = compare(panel, *panel.pairs(images[batch]), threshold=threshold, loose=True)
        tight = cluster(answer, compared.matches, tight)
        loose.append(compared.loose)
    return tight, cluster(answer, Links.join(loose), tight)


def _plurality(group: Ints, choice: Ints) -> tuple[Ints, Ints, Bools]:
    """Each group's commonest choice, its votes, and whether another has as many."""
    choices = choice.max(initial=0) + 1
    keys, votes = np.unique(group * choices + choice, return_counts=True)
    group, choice = np.divmod(keys, choices)
    best = np.lexsort((-votes, group))[offsets(np.bincount(group))[:-1]]
    return choice[best], votes[best], np.bincount(group[votes == votes[best][group]]) > 1


def _data_set(
    panel: Panel, usable: Bools, image: Ints, label: Ints, boxes: Floats, shapes: Objects, flags: tuple[Bools, Bools]
) -> Annotations:
    order = sorted(np.flatnonzero(usable).tolist(), key=lambda index: natural_key(panel.images[index]))
    position = np.zeros(len(usable), np.int64)
    position[order] = np.arange(len(order))
    names = panel.objects.label_names
    found = Annotations.from_columns(
        [replace(panel.frame(index), annotator=None, image_id=None) for index in order],
        position[image],
        [names[index] for index in label.tolist()],
        boxes,
        crowd=flags[0],
        difficult=flags[1],
        shapes=shapes,
        label_names=names,
    )
    return found.select(np.lexsort((boxes[:, 1], boxes[:, 0], found.answer)))


def _conflicts(panel: Panel, thing: Ints, kinds: dict[Kind, Bools], outcome: list[Outcome]) -> list[Conflict]:
    objects = panel.objects
    rows = np.flatnonzero(np.any(list(kinds.values()), axis=0)[thing])
    who = [panel.annotators[index] for index in panel.annotator.tolist()]
    boxes = objects.boxes[rows].tolist()
    votes: dict[tuple[int, int], list[Vote]] = {}
    columns = (thing[rows], panel.image[objects.answer[rows]], objects.answer[rows], objects.label[rows])
    boxed = (~np.isnan(objects.boxes[rows, 0])).tolist()
    for which, image, answer, label, box, has_box in zip(*(c.tolist() for c in columns), boxes, boxed, strict=True):
        vote = Vote(who[answer], objects.label_names[label], tuple(box) if has_box else None)
        votes.setdefault((image, which), []).append(vote)
    conflicts, first = [], offsets(panel.opinions).tolist()
    for (image, which), cast in votes.items():
        asked = who[first[image] : first[image + 1]]
        conflicts.append(
            Conflict(
                panel.images[image],
                [kind for kind, found in kinds.items() if found[which]],
                outcome[which],
                sorted(cast, key=lambda vote: vote.annotator),
                sorted(set(asked).difference(vote.annotator for vote in cast)),
            )
        )
    order = {name: natural_key(name) for name in {conflict.image for conflict in conflicts}}
    return sorted(conflicts, key=lambda conflict: order[conflict.image])

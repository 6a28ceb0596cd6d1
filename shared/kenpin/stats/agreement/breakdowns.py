"""Where the disagreement lies: by label, by annotator, by pair and by image."""

import numpy as np

from kenpin.shapes.arrays import Floats
from kenpin.stats.agreement.comparison import Links
from kenpin.stats.agreement.evidence import Evidence
from kenpin.stats.agreement.measures import ALL_ALIKE, MAX_F_CHANCE, NO_MATCHES, TOO_FEW_IMAGES, Measures, mean_iou
from kenpin.stats.agreement.ragged import compact, divide, sums
from kenpin.stats.agreement.ratios import Cells
from kenpin.stats.agreement.results import AnnotatorRow, Confusion, Counts, ImageRow, LabelRow, PairRow
from kenpin.stats.agreement.verdict import with_habits
from kenpin.stats.names import natural_key


def by_label(evidence: Evidence) -> list[LabelRow]:
    """For the objects of each label: whether the others found them, under any label, and what they called them."""
    objects, matches, chance = evidence.panel.objects, evidence.observed.matches, evidence.chance
    image = evidence.panel.image[objects.answer]
    cells = Cells(len(objects.label_names), len(evidence.panel.images), (objects.label, image))
    [cell] = cells.of

    def over_matches(values: Floats) -> Floats:
        return cells.add(cell[matches.a], values) + cells.add(cell[matches.b], values)

    compared, found = cells.add(cell, evidence.per_object()), over_matches(np.ones(len(matches)))
    lucky = cells.add(cell[chance.comparisons.matches.a], chance.weight[chance.comparisons.matches.comparison])
    chance_misses = cells.ratio(compared - lucky, compared)
    reasons = [
        (cells.images(compared) < 2, f"{TOO_FEW_IMAGES} with this label"),
        (1 - chance_misses.value > MAX_F_CHANCE, ALL_ALIKE),
    ]
    alike = over_matches((objects.label[matches.a] == objects.label[matches.b]).astype(float))
    rows = map(
        LabelRow,
        objects.label_names,
        np.bincount(objects.label[evidence.per_object() > 0], minlength=cells.groups).tolist(),
        cells.corrected_share(compared - found, compared, chance_misses, reasons),
        cells.proportions(alike, found, NO_MATCHES),
        mean_iou(cells, over_matches(1 - matches.iou), found),
    )
    return sorted((row for row in rows if row.objects), key=lambda row: -row.objects)


def confusions(evidence: Evidence) -> list[Confusion]:
    objects, matches = evidence.panel.objects, evidence.observed.matches
    names, a, b = objects.label_names, objects.label[matches.a], objects.label[matches.b]
    keys, counts = np.unique((np.minimum(a, b) * len(names) + np.maximum(a, b))[a != b], return_counts=True)
    found = zip(keys.tolist(), counts.tolist(), strict=True)
    rows = (Confusion((names[key // len(names)], names[key % len(names)]), count) for key, count in found)
    return sorted(rows, key=lambda row: -row.count)


def by_pair(evidence: Evidence) -> list[PairRow]:
    panel, observed = evidence.panel, evidence.observed
    names = panel.annotators
    keys, pair = compact(panel.annotator[observed.left] * len(names) + panel.annotator[observed.right])
    measures = Measures(evidence, len(keys), pair)
    order = {name: natural_key(name) for name in names}
    both = (sorted((names[key // len(names)], names[key % len(names)]), key=order.__getitem__) for key in keys.tolist())
    rows = map(
        PairRow,
        ((one, other) for one, other in both),
        measures.images.astype(int).tolist(),
        measures.detection(),
        measures.classification(),
        measures.sigma(),
    )
    return sorted(rows, key=lambda row: [order[name] for name in row.annotators])


def by_annotator(evidence: Evidence) -> list[AnnotatorRow]:
    panel, observed = evidence.panel, evidence.observed
    measures = Measures(
        evidence, len(panel.annotators), panel.annotator[observed.left], panel.annotator[observed.right]
    )
    cells = measures.cells
    own, others = (cells.add(cells.of[0], panel.size[answers]) for answers in evidence.both_ways())
    loose = measures.add(evidence.loose)
    shared = measures.matches + loose
    rows = map(
        AnnotatorRow,
        panel.annotators,
        measures.images.astype(int).tolist(),
        measures.detection(),
        measures.classification(),
        measures.sigma(),
        cells.proportions(others - shared, others, "the others drew nothing"),
        cells.proportions(own - shared, own, "this annotator drew nothing"),
        cells.proportions(loose, shared, NO_MATCHES),
        _size_ratios(evidence),
    )
    return with_habits(sorted((row for row in rows if row.images), key=lambda row: natural_key(row.annotator)))


def _size_ratios(evidence: Evidence) -> list[float | None]:
    panel, links = evidence.panel, Links.join([evidence.observed.matches, evidence.observed.loose])
    drawer = panel.annotator[panel.objects.answer][np.concatenate([links.a, links.b])]
    larger = np.log(panel.figures.areas[links.a] / panel.figures.areas[links.b])
    count = np.bincount(drawer, minlength=len(panel.annotators))
    ratios = np.exp(divide(sums(drawer, np.concatenate([larger, -larger]), len(count)), count))
    return [ratio if some else None for ratio, some in zip(ratios.tolist(), count, strict=True)]


def by_image(evidence: Evidence, listed: int) -> tuple[Counts, int, list[ImageRow]]:
    """The counts over all images, how many images are in dispute, and those that carry most disagreement."""
    panel = evidence.panel
    columns = (evidence.observed.objects, evidence.matches, evidence.loose, evidence.unmatched, evidence.mislabelled)
    counts = np.array([evidence.per_image(column) for column in columns], np.int64)
    _, _, loose, unmatched, mislabelled = counts
    pairs = panel.opinions * (panel.opinions - 1) // 2
    distance = divide(evidence.per_image(evidence.observed.distance), pairs)
    disputed = loose + unmatched + mislabelled
    harm = divide(disputed, pairs) + distance  # objects in dispute per pair, and then how far apart the rest are
    worst = np.argsort(-harm, kind="stable")[: min(listed, np.count_nonzero(harm > 1e-9))].tolist()
    rows = [
        ImageRow(panel.images[i], int(panel.opinions[i]), Counts(*counts[:, i].tolist()), float(distance[i]))
        for i in worst
    ]
    return Counts(*counts.sum(axis=1).tolist()), int(np.count_nonzero(disputed)), rows

"""From everyone's answers to the whole agreement report."""

import numpy as np

from kenpin.shapes.annotations import Annotations
from kenpin.shapes.arrays import Ints
from kenpin.stats.agreement import breakdowns, closeness
from kenpin.stats.agreement.baseline import distances_between_images
from kenpin.stats.agreement.comparison import LOOSE_IOU
from kenpin.stats.agreement.evidence import Evidence
from kenpin.stats.agreement.measures import NO_OBJECTS, Measures, mean_iou, presence_alpha
from kenpin.stats.agreement.panel import Panel, Shapes, arrange
from kenpin.stats.agreement.results import (
    Agreement,
    AnnotatorRow,
    Chance,
    Coverage,
    Differences,
    Settings,
    StapleRates,
)
from kenpin.stats.agreement.verdict import verdict
from kenpin.stats.names import some

# The objects and answers in all observed pairs of answers: 300,000 images x 3 annotators x 7 boxes.
MAX_WORK = 15_000_000
LISTED_IMAGES = 50


def measure_agreement(
    annotations: Annotations, *, iou: float | None = None, shapes: Shapes = "auto", max_images: int | None = None
) -> Agreement:
    """How well the annotators agree. Answers belong to the same image when they have the same image name.

    `iou` is the matching threshold: 0.5, or 0.25 for cuboids. Past `max_images` or MAX_WORK, whole images are left
    out at random, and the coverage says how many.
    """
    panel = arrange(annotations, shapes)
    threshold = panel.threshold(iou)
    shared = np.flatnonzero(panel.opinions >= 2)
    images = shared[np.cumsum(panel.work()[shared]) <= MAX_WORK][:max_images]  # their order is random already
    evidence = Evidence.gather(panel, images, threshold)
    between = distances_between_images(panel)

    measures = Measures(evidence, 1, np.zeros_like(evidence.image))
    cells = measures.cells
    [detection], [classification] = measures.detection(), measures.classification()
    [overlap] = mean_iou(cells, measures.add(evidence.mismatch), measures.matches)
    overall = closeness.overall(evidence, between)
    faults = (evidence.unmatched, 2 * evidence.loose, 2 * evidence.mislabelled)
    differences = Differences(*(cells.proportions(measures.add(x), measures.objects, NO_OBJECTS)[0] for x in faults))
    counts, disputed, worst = breakdowns.by_image(evidence, LISTED_IMAGES)
    confusions, annotators = breakdowns.confusions(evidence), breakdowns.by_annotator(evidence)
    chance = evidence.chance
    return Agreement(
        verdict=verdict(detection, overall.sigma, differences, overlap, confusions, annotators),
        detection=detection,
        classification=classification,
        localisation=closeness.localisation(evidence, measures.localisation_reasons()),
        overall=overall,
        presence_alpha=presence_alpha(evidence),
        mean_iou=overlap,
        differences=differences,
        counts=counts,
        chance=Chance(
            f_observed=2 * counts.matches / counts.objects if counts.objects else None,
            f_chance=float(1 - measures.chance_misses.value[0]) if chance.comparisons.objects.any() else None,
            matches=len(chance.comparisons.matches),
            comparisons=len(chance.comparisons),
            sample=chance.sample,
            overall_comparisons=len(between.comparisons),
            overall_sample=between.sample,
        ),
        coverage=_coverage(panel, shared, images),
        settings=Settings(threshold, LOOSE_IOU, panel.figures.kind, bool((panel.scale != 1).any()), max_images),
        labels=breakdowns.by_label(evidence),
        confusions=confusions,
        annotators=annotators,
        pairs=breakdowns.by_pair(evidence),
        images_in_dispute=disputed,
        worst_images=worst,
        staple=_staple(evidence, annotators),
        notices=[*panel.objects.notices, *_notices(panel, len(shared) - len(images))],
    )


def _coverage(panel: Panel, shared: Ints, measured: Ints) -> Coverage:
    return Coverage(
        images=len(panel.images),
        measured=len(measured),
        single_answer=len(panel.images) - len(shared),
        left_out=len(shared) - len(measured),
        annotators=len(panel.annotators),
        answers=len(panel.size),
        empty_answers=int(np.count_nonzero(panel.size == 0)),
        objects=len(panel.objects),
        objects_set_aside=panel.set_aside,
    )


def _staple(evidence: Evidence, annotators: list[AnnotatorRow]) -> StapleRates | None:
    if evidence.panel.figures.kind != "outlines" or not annotators:
        return None
    from kenpin.stats.agreement.raters import staple_rates  # brings in the libraries for masks

    return staple_rates(evidence, annotators)


def _notices(panel: Panel, left_out: int) -> list[str]:
    plain = np.count_nonzero(~panel.objects.shapes.astype(bool)) if panel.figures.kind == "outlines" else 0
    resized = np.unique(panel.image[(panel.scale != panel.scale[panel.frames][panel.image]).any(axis=1)])
    notices = {
        f"A limit was reached, so {left_out:,} of the images were left out at random.": left_out,
        f"{panel.set_aside:,} of the objects are not {panel.figures.kind}, and were not compared.": panel.set_aside,
        f"{plain:,} of the objects are plain boxes, and were compared with outlines as rectangles. "
        "To compare boxes alone, use --shapes boxes.": plain,
        f"The annotators state different sizes for {some(repr(panel.images[i]) for i in resized)}. "
        "Each answer was scaled by its own.": len(resized),
    }
    return [notice for notice, count in notices.items() if count]

"""Each annotator's sensitivity and specificity by STAPLE, and what they mean."""

from collections import defaultdict

import numpy as np

from kenpin.shapes.arrays import Floats
from kenpin.stats.agreement.canvas import Canvas
from kenpin.stats.agreement.evidence import Evidence
from kenpin.stats.agreement.ratios import Cells
from kenpin.stats.agreement.results import AnnotatorRow, Habit, RaterRow, StapleRates
from kenpin.stats.agreement.staple import staple_all
from kenpin.stats.agreement.verdict import NOTABLE
from kenpin.stats.estimate import Estimate

_TWO_RATERS = "Where an image has only two annotators STAPLE cannot tell who is right, so trust only their difference."


def staple_rates(evidence: Evidence, annotators: list[AnnotatorRow]) -> StapleRates:
    """STAPLE on each image, over the union of each annotator's shapes. The rates are means over the images."""
    panel = evidence.panel
    canvases = [Canvas.of(panel, image) for image in evidence.images.tolist()]
    answers = [range(panel.first[image], panel.first[image] + panel.opinions[image]) for image in evidence.images]
    ballots = [
        canvas.ballot([range(panel.start[answer], panel.start[answer] + panel.size[answer]) for answer in own])[0]
        for canvas, own in zip(canvases, answers, strict=True)
    ]
    found: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(len(panel.image)))
    for own, result in zip(answers, staple_all(ballots), strict=True):
        # Less than a pixel of foreground is none, and leaves no sensitivity to count.
        found["foreground"][own], found["background"][own] = (
            n if n >= 1 else 0 for n in (result.foreground, result.background)
        )
        found["omitted"][own], found["added"][own] = 1 - result.sensitivity, 1 - result.specificity

    cells = Cells(len(panel.annotators), len(panel.images), (panel.annotator, panel.image))
    [cell] = cells.of

    def rate(errors: Floats, pixels: Floats, reason: str, *, blunders: bool = False) -> list[Estimate]:
        counted = cells.add(cell, np.sign(pixels))
        reasons = [(cells.total(counted) == 0, reason)]
        return cells.corrected_mean(
            cells.add(cell, errors * np.sign(pixels)), counted, cells.no_chance(), reasons, blunders=blunders
        )

    sensitivity = rate(found["omitted"], found["foreground"], "the consensus is empty", blunders=True)
    specificity = rate(found["added"], found["background"], "the consensus covers everything")
    excess = cells.ratio(
        cells.add(cell, found["added"] * found["background"]), cells.add(cell, found["foreground"])
    ).value
    number = {name: index for index, name in enumerate(panel.annotators)}
    rows = []
    for row in annotators:
        index = number[row.annotator]
        outside = None if sensitivity[index].value is None else float(excess[index])
        meaning = _meaning(sensitivity[index].value, outside, row)
        rows.append(RaterRow(row.annotator, row.images, sensitivity[index], specificity[index], outside, meaning))
    region = "every pixel of the image"
    if not all(canvas.whole for canvas in canvases):
        region += " or, where its size is unknown, of the rectangle from the origin to the furthest outline"
    return StapleRates(
        region, len(canvases), rows, _TWO_RATERS if (panel.opinions[evidence.images] == 2).any() else None
    )


def _meaning(sensitivity: float | None, excess: float | None, row: AnnotatorRow) -> str:
    """Pixels cannot tell a tight outline from an object left out, so the matching decides between them."""
    if sensitivity is None or excess is None:
        return "nothing to judge by"
    if row.extra.value is None:
        return "drew nothing"
    meanings: dict[Habit, tuple[float, str]] = {
        "draws smaller than the others": (1 - sensitivity, "draws too tight"),
        "misses objects": (1 - sensitivity, "misses objects"),
        "draws larger than the others": (excess, "draws too wide"),
        "draws extra objects": (excess, "draws extra objects"),
    }
    if found := [words for habit, (area, words) in meanings.items() if habit in row.habits and area > NOTABLE]:
        return ", ".join(found)
    return "strays from the consensus" if max(1 - sensitivity, excess) > 2 * NOTABLE else "close to the consensus"

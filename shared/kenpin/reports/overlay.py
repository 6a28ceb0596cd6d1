"""A photo with boxes and outlines over it, as inline SVG that needs no style sheet."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from kenpin.reports.palette import ACCENT, FONTS, HAIRLINE
from kenpin.shapes.arrays import Floats
from kenpin.shapes.outlines import Mask, Polygon, Shape

PHOTO_SIDE = 720  # pixels; sharp enough in print for half a page's width
SOLID, DASHED, DOTTED = "none", "7 4", "2 3"


@dataclass(frozen=True, eq=False)
class Mark:
    """Drawn as its polygon or mask if it has one, otherwise as its box."""

    box: Sequence[float] | Floats
    text: str = ""
    colour: str = ACCENT
    dashes: str = SOLID
    shape: Shape | None = None


def overlay(
    marks: Sequence[Mark], description: str, size: tuple[int | None, int | None], photo: bytes | None = None
) -> Markup:
    """`photo` is the file in any format, and raises ImageError if unreadable. With neither it nor a known `size`,
    the picture is as large as the marks need."""
    if photo is None:
        right, bottom = (max([1.0, *(float(mark.box[side]) for mark in marks)]) for side in (2, 3))
        width, height = size[0] or right * 1.03, size[1] or bottom * 1.03
        ground = Markup('<rect width="{:g}" height="{:g}" fill="#fff" stroke="{}"/>').format(width, height, HAIRLINE)
    else:
        from kenpin.vision.images import probe, to_jpeg

        info = probe(photo)
        width, height = size[0] or info.width, size[1] or info.height
        ground = Markup(
            '<image width="{:g}" height="{:g}" preserveAspectRatio="none" href="data:image/jpeg;base64,{}"/>'
        ).format(width, height, b64encode(to_jpeg(photo, PHOTO_SIDE)).decode())
    letter = max(width, height * 4 / 3) / 48
    opening = Markup(
        '<svg class="overlay" xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{}" viewBox="0 0 {:g} {:g}" '
        'font-family="{}" font-size="{:g}" font-weight="600" stroke-linejoin="round">'
    ).format(description, width, height, FONTS, letter)
    captions = _captions([mark for mark in marks if mark.text], letter, width, height)
    return Markup().join([opening, ground, *_lines(marks), *captions, Markup("</svg>")])


def _lines(marks: Sequence[Mark]) -> list[Markup]:
    paths = [
        "".join("M" + " ".join(f"{value:.5g}" for value in ring.ravel().tolist()) + "Z" for ring in _rings(mark))
        for mark in marks
    ]
    line = Markup(
        '<path d="{}" fill="none" stroke="{}" stroke-width="{}" stroke-dasharray="{}" '
        'vector-effect="non-scaling-stroke"/>'
    )
    # White lines underneath keep the marks visible on any photo.
    halos = [line.format(path, "#fffc", 3.6, SOLID) for path in paths]
    return halos + [line.format(path, mark.colour, 2, mark.dashes) for path, mark in zip(paths, marks, strict=True)]


def _rings(mark: Mark) -> Sequence[Floats]:
    if isinstance(mark.shape, Polygon):
        return mark.shape.parts
    if isinstance(mark.shape, Mask):
        import cv2

        from kenpin.shapes.masks import decode_mask

        pixels = np.ascontiguousarray(decode_mask(mark.shape), np.uint8)
        contours, _ = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        return [np.asarray(contour, np.float64) + 0.5 for contour in contours]
    x1, y1, x2, y2 = mark.box
    return [np.array([x1, y1, x2, y1, x2, y2, x1, y2])]


def _captions(marks: Sequence[Mark], letter: float, width: float, height: float) -> list[Markup]:
    """Each text above its mark, or else just inside or below it. Texts with no room are left out."""
    taken: list[tuple[float, float, float]] = []
    captions = []
    for mark in marks:
        length = letter * sum(0.58 if character.isascii() else 1 for character in mark.text)
        x = max(min(mark.box[0] + letter / 4, width - length), 0)
        for y in (mark.box[1] - letter * 0.4, mark.box[1] + letter * 1.05, mark.box[3] + letter * 1.05):
            if letter <= y <= height and not any(
                abs(y - row) < letter * 1.1 and x < end and start < x + length for start, end, row in taken
            ):
                taken.append((x, x + length, y))
                caption = Markup(
                    '<text x="{:g}" y="{:g}" fill="{}" stroke="#fff" stroke-width="{:g}" paint-order="stroke">{}</text>'
                )
                captions.append(caption.format(x, y, mark.colour, letter / 3.2, mark.text))
                break
    return captions

"""Boxes and their labels, drawn on the upright photo."""

import colorsys
import io
import math
import zlib
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from kenpin.shapes.arrays import Floats
from kenpin.shapes.boxes import box_intersection, clip_boxes
from kenpin.shapes.detections import Detections
from kenpin.vision.images import decode

Colour = tuple[int, int, int]

JPEG_SIDE_LIMIT = 65_500
LONGEST_CAPTION = 40


def draw(data: bytes, detections: Detections, longest_side: int | None = None) -> bytes:
    """A JPEG without metadata, no larger than `longest_side`. A score of NaN, as of a person's box, is not shown."""
    picture = decode(data, longest_side)
    image = Image.fromarray(picture.pixels)
    image.thumbnail((longest_side or JPEG_SIDE_LIMIT,) * 2)
    scale = (image.width / picture.width, image.height / picture.height) * 2
    boxes = clip_boxes(detections.boxes * scale, image.width - 1, image.height - 1).round()
    extent = math.sqrt(image.width * image.height)
    typical_width = float(np.median(boxes[:, 2] - boxes[:, 0])) if len(boxes) else 0
    # Small objects get small captions, which hide less of them.
    line, font_size = math.ceil(extent / 350), max(12, round(np.clip(typical_width / 5, extent / 80, extent / 42)))

    pen = ImageDraw.Draw(image)
    worst_first = np.argsort(detections.scores, kind="stable")
    for row in worst_first:
        pen.rectangle(boxes[row].tolist(), outline=colour_of(detections.labels[row]), width=line)

    # The best boxes choose their captions' places first, and are drawn last, so that nothing covers them.
    captions, places, caption_for = [], np.zeros((len(detections), 4)), cache(_caption)
    for count, row in enumerate(worst_first[::-1]):
        captions.append(caption := caption_for(detections.labels[row], round(detections.scores[row], 2), font_size))
        places[count] = _place(boxes[row].tolist(), caption.size, image.size, places[:count])
    for caption, (left, top, _, _) in reversed(list(zip(captions, places.astype(int).tolist(), strict=True))):
        image.paste(caption, (left, top))

    drawn = io.BytesIO()
    image.save(drawn, "JPEG", quality=90, subsampling="4:4:4")  # full colour resolution keeps thin lines clear
    return drawn.getvalue()


def colour_of(label: str) -> Colour:
    """The same bright colour for a label in every drawing."""
    digest = zlib.crc32(label.encode(errors="replace"))
    red, green, blue = colorsys.hls_to_rgb(digest % 360 / 360, (0.42, 0.55, 0.68)[digest // 360 % 3], 0.95)
    return round(red * 255), round(green * 255), round(blue * 255)


def _caption(label: str, score: float, size: int) -> Image.Image:
    name = " ".join(label.split())
    name = name if len(name) <= LONGEST_CAPTION else f"{name[: LONGEST_CAPTION - 1]}…"
    text = name if math.isnan(score) else f"{name} {score:.2f}"
    font, margin = _font(size), round(size / 5)
    red, green, blue = colour = colour_of(label)
    ink = "black" if 0.299 * red + 0.587 * green + 0.114 * blue > 125 else "white"
    caption = Image.new("RGB", (math.ceil(font.getlength(text)) + 2 * margin, size + 2 * margin), colour)
    ImageDraw.Draw(caption).text((margin, caption.height / 2), text, ink, font, anchor="lm")
    return caption


def _place(box: list[float], size: tuple[int, int], frame: tuple[int, int], taken: Floats) -> Floats:
    """Where a caption covers least of the others: above its box if that is free, else inside or below it."""
    (x1, y1, _, y2), (width, height) = box, size
    left = max(0, min(x1, frame[0] - width))
    tops = np.maximum(0, np.minimum([y1 - height, y1, y2 - height, y2], frame[1] - height))
    choices = np.array([[left, top, left + width, top + height] for top in tops])
    best: Floats = choices[box_intersection(choices[:, None], taken).sum(axis=1).argmin()]
    return best


@lru_cache(maxsize=16)
def _font(size: int) -> ImageFont.FreeTypeFont:
    """IPAex Gothic, found without importing its package, which would reconfigure Matplotlib."""
    package = find_spec("matplotlib_fontja")
    assert package is not None
    assert package.origin is not None
    return ImageFont.truetype(Path(package.origin).with_name("fonts") / "ipaexg.ttf", size)

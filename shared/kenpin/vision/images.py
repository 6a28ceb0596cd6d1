"""Any ordinary photo, as the upright RGB pixels that a person sees in a viewer."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from kenpin.errors import KenpinError, LimitError
from kenpin.vision.headers import FORMAT_NAMES, opener_for

MAX_PIXELS = 120_000_000
IMAGE_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in ("avif", "bmp", "gif", "heic", "heif", "jfif", "jpeg", "jpg", "mpo", "png", "tif", "tiff", "webp")
)

Pixels = NDArray[np.uint8]

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageError(KenpinError):
    """A file that is not a readable photo."""


@dataclass(frozen=True, slots=True)
class ImageInfo:
    width: int
    height: int
    media_type: str


@dataclass(frozen=True, slots=True, eq=False)
class Picture:
    """Upright RGB pixels, which may be reduced, and the full upright size."""

    pixels: Pixels
    width: int
    height: int


def probe(data: bytes, max_pixels: int = MAX_PIXELS) -> ImageInfo:
    """The upright size and the type, from the header alone."""
    with _opened(data, max_pixels) as (image, media_type):
        return ImageInfo(*_upright_size(image, _orientation(image)), media_type)


def decode(data: bytes, longest_side: int | None = None, max_pixels: int = MAX_PIXELS) -> Picture:
    """A JPEG is decoded at the smallest scale that leaves at least `longest_side` pixels."""
    image, width, height = _upright(data, longest_side, max_pixels)
    return Picture(np.asarray(image), width, height)


def to_jpeg(data: bytes, longest_side: int | None = None) -> bytes:
    """An upright copy without metadata, which every browser shows."""
    image, _, _ = _upright(data, longest_side, MAX_PIXELS)
    side = longest_side or 65_500
    image.thumbnail((side, side))
    image.info = {}
    copy = io.BytesIO()
    image.save(copy, "JPEG", quality=90)
    return copy.getvalue()


@contextmanager
def _opened(data: bytes, max_pixels: int) -> Iterator[tuple[Image.Image, str]]:
    if not data:
        raise ImageError("The file is empty.")
    known = opener_for(data)
    if known is None:
        found = "a PDF, not a photo" if b"%PDF-" in data[:1024] else "not a photo"
        raise ImageError(f"The file is {found}. Kenpin reads {FORMAT_NAMES}.")
    opener, media_type = known
    try:
        image = opener(io.BytesIO(data))
        if image.width * image.height > max_pixels:
            raise LimitError(
                f"The image is {image.width} x {image.height} pixels; the limit is {max_pixels / 1e6:g} megapixels."
            )
        yield image, media_type
    except (KenpinError, MemoryError):
        raise
    except Exception as error:  # Decoders report damage with every kind of exception.
        raise ImageError(f"The image is damaged or incomplete ({str(error).strip()}).") from error


def _upright(data: bytes, longest_side: int | None, max_pixels: int) -> tuple[Image.Image, int, int]:
    with _opened(data, max_pixels) as (image, _):
        orientation = _orientation(image)
        width, height = _upright_size(image, orientation)
        if longest_side:
            share = longest_side / max(image.size)
            image.draft(None, (math.ceil(image.width * share), math.ceil(image.height * share)))
        image.load()
        image = _as_rgb(image)
        return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image, width, height


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF" or "exif" not in image.info:  # Pillow turns a TIFF itself.
        return 1
    exif = Image.Exif()
    exif.load(image.info["exif"])
    return int(exif.get(ExifTags.Base.Orientation, 1))


def _upright_size(image: Image.Image, orientation: int) -> tuple[int, int]:
    return (image.height, image.width) if 5 <= orientation <= 8 else image.size


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")

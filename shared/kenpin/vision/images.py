"""Any ordinary photo, as the upright RGB pixels that a person sees in a viewer."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from kenpin.errors import KenpinError, LimitError
from kenpin.vision.headers import FORMAT_NAMES, HeaderReader, check_scans, opener_for, without_last_bit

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
    """A large photo is reduced by a whole factor, never below `longest_side`. A JPEG is decoded at that scale."""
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
        with HeaderReader(data).rationed() as file:
            image = opener(file)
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
        if isinstance(image, ImageFile.ImageFile) and image.info.get("progressive"):
            check_scans(data)
            if max(image.size) * 4 <= max(width, height) + 3:
                image.fp = io.BytesIO(without_last_bit(data))
        image.load()
        image = _as_rgb(image)
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    # Averaging here keeps fine patterns from aliasing when the picture is later resized by sampling.
    if longest_side and (factor := min(max(image.size) // longest_side, *image.size)) > 1:
        image = image.reduce(factor)
    return image, width, height


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation. A viewer shows a photo whose EXIF is damaged as it is stored."""
    if image.format != "TIFF" and "exif" in image.info:  # Pillow turns a TIFF itself.
        with suppress(Exception):
            exif = Image.Exif()
            exif.load(image.info["exif"])
            return int(exif.get(ExifTags.Base.Orientation, 1))
    return 1


def _upright_size(image: Image.Image, orientation: int) -> tuple[int, int]:
    return (image.height, image.width) if 5 <= orientation <= 8 else image.size


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _as_eight_bits(image)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    if image.has_transparency_data:
        clear = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(clear, mask=clear)
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_eight_bits(image: Image.Image) -> Image.Image:
    """Grey of more than 8 bits, which Pillow's own conversion would clip to white."""
    values = np.asarray(image)
    if image.mode == "F":
        grey = np.nan_to_num(values).clip(0, 1) * 255 + 0.5
    else:
        bits = min(16, getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, [16])[0])
        grey = (values >> (bits - 8)).clip(0, 255)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey.astype(np.uint8))

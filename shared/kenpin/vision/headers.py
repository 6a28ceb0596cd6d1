"""Telling the photo formats by their first bytes.

`PIL.Image.open` would also try EPS and dozens of rarely used decoders, and applies a pixel limit of its own.
"""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import BinaryIO, Self

from PIL import Image

from kenpin.errors import LimitError

FORMAT_NAMES = "JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP and GIF"
# Real photos stay under a tenth of these. Past them, a small file could keep a decoder busy for minutes.
MAX_HEADER_PARTS = 20_000
MAX_SCANS = 500

_FORMATS = (
    (rb"\xff\xd8\xff", "image/jpeg", "PIL.JpegImagePlugin", "JpegImageFile"),
    (rb"\x89PNG\r\n\x1a\n", "image/png", "PIL.PngImagePlugin", "PngImageFile"),
    (rb"RIFF....WEBP", "image/webp", "PIL.WebPImagePlugin", "WebPImageFile"),
    (rb"....ftyp(....){0,8}avi[fs]", "image/avif", "PIL.AvifImagePlugin", "AvifImageFile"),
    (rb"....ftyp(he[iv][cxms]|m[is]f1)", "image/heic", "pillow_heif", "HeifImageFile"),
    (rb"II[*+]\0|MM\0[*+]", "image/tiff", "PIL.TiffImagePlugin", "TiffImageFile"),
    (rb"BM.{12}[\x0c-\x7c]\0\0\0", "image/bmp", "PIL.BmpImagePlugin", "BmpImageFile"),
    (rb"GIF8[79]a", "image/gif", "PIL.GifImagePlugin", "GifImageFile"),
)
# Component 1 alone, coefficients 1 to 63, refining bit 1 to bit 0.
_LAST_BIT_SCAN = re.compile(rb"\xff\xda\x00\x08\x01\x01.\x01\x3f\x10", re.DOTALL)
_END_OF_IMAGE = b"\xff\xd9"


def opener_for(data: bytes) -> tuple[Callable[[BinaryIO], Image.Image], str] | None:
    """The Pillow class that reads this file, and its media type."""
    for magic, media_type, module, name in _FORMATS:
        if re.match(magic, data, re.DOTALL):
            return getattr(import_module(module), name), media_type
    return None


class HeaderReader(io.BytesIO):
    """A file that refuses a header made of endless small parts, which Pillow would read one by one."""

    _reads_left = float("inf")

    @contextmanager
    def rationed(self) -> Iterator[Self]:
        self._reads_left = MAX_HEADER_PARTS
        yield self
        self._reads_left = float("inf")

    def read(self, size: int | None = -1, /) -> bytes:
        self._reads_left -= 1
        if self._reads_left < 0:
            raise LimitError(f"The image's header is damaged, or has more than the limit of {MAX_HEADER_PARTS} parts.")
        return super().read(size)


def check_scans(progressive_jpeg: bytes) -> None:
    if progressive_jpeg.count(b"\xff\xda\x00") > MAX_SCANS:
        raise LimitError(f"The progressive JPEG has more than the limit of {MAX_SCANS} scans.")


def without_last_bit(progressive_jpeg: bytes) -> bytes:
    """The file without a last scan that adds only the lowest bit of the brightness detail.

    That scan takes a quarter of the decoding time. At a quarter of the size it changes a pixel by under one
    level on average.
    """
    start = progressive_jpeg.rfind(b"\xff\xda\x00")
    if _LAST_BIT_SCAN.match(progressive_jpeg, start) and progressive_jpeg.find(_END_OF_IMAGE, start) > 0:
        return progressive_jpeg[:start] + _END_OF_IMAGE
    return progressive_jpeg

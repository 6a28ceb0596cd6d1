"""Telling the photo formats by their first bytes.

`PIL.Image.open` would also try EPS and dozens of rarely used decoders, and applies a pixel limit of its own.
"""

import re
from collections.abc import Callable
from importlib import import_module
from typing import BinaryIO

from PIL import Image

FORMAT_NAMES = "JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP and GIF"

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


def opener_for(data: bytes) -> tuple[Callable[[BinaryIO], Image.Image], str] | None:
    """The Pillow class that reads this file, and its media type."""
    for magic, media_type, module, name in _FORMATS:
        if re.match(magic, data, re.DOTALL):
            return getattr(import_module(module), name), media_type
    return None

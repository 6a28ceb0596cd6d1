"""Annotation files in and out."""

from kenpin.formats.photos import open_images
from kenpin.formats.reading import read
from kenpin.formats.sizes import share_sizes

__all__ = ["open_images", "read", "share_sizes"]
